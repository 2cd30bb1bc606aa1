// Groups neighbouring kernels, with what they call, into parts of like size.
#include "Compiler/Partition.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

/// A part has a fixed cost, and a copy of every declaration.
static constexpr size_t kFewestInstructions = 1000;
static constexpr size_t kMostParts = 32;

using Part = SmallPtrSet<const GlobalValue *, 8>;

/// Returns the instructions that `part` gains.
static size_t addWithCallees(const Function &function, Part &part) {
  if (!part.insert(&function).second)
    return 0;
  size_t added = function.getInstructionCount();
  for (const Instruction &instruction : instructions(function))
    if (const auto *call = dyn_cast<CallBase>(&instruction))
      if (const Function *callee = call->getCalledFunction())
        added += addWithCallees(*callee, part);
  return added;
}

static std::string extract(const llvm::Module &kernels, const Part &part) {
  ValueToValueMapTy copies;
  std::unique_ptr<llvm::Module> copy =
      CloneModule(kernels, copies, [&](const GlobalValue *value) {
        // Variables are private tables, so each part may have its own.
        return isa<GlobalVariable>(value) || part.contains(value);
      });
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(*copy, stream, /*ShouldPreserveUseListOrder=*/true);
  return bitcode;
}

std::vector<std::string> halocline::partition(const llvm::Module &kernels) {
  size_t total = 0;
  for (const Function &function : kernels)
    total += function.getInstructionCount();
  size_t enough = std::max(kFewestInstructions, total / kMostParts);

  std::vector<std::string> parts;
  Part part;
  size_t size = 0;
  for (const Function &function : kernels) {
    if (function.isDeclaration() || function.hasLocalLinkage())
      continue;
    if (size >= enough) {
      parts.push_back(extract(kernels, part));
      part.clear();
      size = 0;
    }
    size += addWithCallees(function, part);
  }
  parts.push_back(extract(kernels, part));
  return parts;
}
