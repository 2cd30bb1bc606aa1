// Runs MLIR's parser, and refuses the text that must not go further.
#include "Compiler/Parser.h"

#include "Compiler/Dialects.h"
#include "dialect/Derive.h"
#include "dialect/Export.h"
#include "dialect/Machine.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace halocline;

/// MLIR's parser recurses at each bracket, and takes time quadratic in the
/// depth of regions.
static constexpr int kBracketDepth = 256;

static LogicalResult checkNesting(StringRef text, StringAttr name) {
  int depth = 0;
  unsigned line = 1;
  size_t lineStart = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char letter = text[i];
    if (letter == '\n') {
      ++line;
      lineStart = i + 1;
      quoted = false;
    } else if (letter == '"') {
      quoted = !quoted;
    } else if (quoted) {
      i += letter == '\\';
    } else if (text.substr(i).starts_with("//")) {
      i = std::min(text.find_first_of("\r\n", i), text.size()) - 1;
    } else if (text.substr(i).starts_with("->")) {
      ++i;
    } else if (StringRef(")]}>").contains(letter)) {
      depth = std::max(depth - 1, 0);
    } else if (StringRef("([{<").contains(letter) && ++depth > kBracketDepth) {
      return emitError(FileLineColLoc::get(name, line, i - lineStart + 1))
             << "brackets are nested more deeply than the limit of "
             << kBracketDepth;
    }
  }
  return success();
}

/// Nothing checks that a plan's kernels stay inside their fields.
static LogicalResult refuseSchedules(ModuleOp program) {
  for (Operation &op : *program.getBody())
    if (!isa<func::FuncOp>(op) || op.hasAttr(stencil::kPlanAttr) ||
        op.hasAttr(stencil::kAfterAttr))
      return op.emitError()
             << "a program holds only functions that have not been scheduled; "
                "plans and kernels are compiled by stencil-opt alone";
  return success();
}

static LogicalResult setTuning(ModuleOp program, const Source &source) {
  if (source.tuning.empty())
    return success();
  auto entries = cast_if_present<DictionaryAttr>(
      parseAttribute(("{" + source.tuning + "}").str(), program.getContext()));
  if (!entries)
    return failure();
  for (auto function : program.getOps<func::FuncOp>()) {
    if (!source.tunedFunction.empty() &&
        source.tunedFunction != function.getName())
      continue;
    NamedAttrList all(
        function->getAttrOfType<DictionaryAttr>(stencil::kTuningAttr));
    for (NamedAttribute entry : entries)
      all.set(entry.getName(), entry.getValue());
    function->setAttr(stencil::kTuningAttr,
                      all.getDictionary(program.getContext()));
  }
  return success();
}

/// Gives each named function the attribute `request`, unless it has one. A
/// generic name stands for all the functions that share it.
static LogicalResult ask(ModuleOp program, ArrayRef<std::string> names,
                         StringRef request, Location start) {
  for (const std::string &name : names) {
    auto wanted = StringAttr::get(program.getContext(), name);
    bool found = false;
    for (auto function : program.getOps<func::FuncOp>()) {
      if (function.getSymNameAttr() != wanted &&
          function->getAttr(stencil::kGenericAttr) != wanted)
        continue;
      found = true;
      if (!function->hasAttr(request))
        function->setAttr(request, UnitAttr::get(program.getContext()));
    }
    if (!found)
      return emitError(start)
             << "the program has no function '" << name << "' to differentiate";
  }
  return success();
}

OwningOpRef<ModuleOp> halocline::parse(const Source &source,
                                       MLIRContext &context) {
  // Some editors open a UTF-8 file with a byte-order mark.
  StringRef text = source.text;
  text.consume_front("\xEF\xBB\xBF");
  auto name = StringAttr::get(&context, source.name);
  Location start = FileLineColLoc::get(name, 1, 1);
  if (text.contains('\0') || text.starts_with("\xFF\xFE") ||
      text.starts_with("\xFE\xFF")) {
    emitError(start) << "the input is binary or UTF-16; a program is the text "
                        "of the stencil dialect, in UTF-8";
    return {};
  }
  if (failed(checkNesting(text, name)))
    return {};

  DialectRegistry everything;
  registerDialects(everything);
  if (source.maySchedule)
    context.appendDialectRegistry(everything);
  context.loadDialect<stencil::StencilDialect, func::FuncDialect,
                      math::MathDialect, scf::SCFDialect>();

  llvm::SourceMgr files;
  files.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, source.name), SMLoc());
  Block block;
  if (failed(parseAsmSourceFile(files, &block, ParserConfig(&context))))
    return {};
  OwningOpRef<ModuleOp> program =
      detail::constructContainerOpForParserIfNecessary<ModuleOp>(
          &block, &context, start);
  if (!program || (!source.maySchedule && failed(refuseSchedules(*program))))
    return {};
  if (program->getOps<func::FuncOp>().empty()) {
    emitError(start) << "the program has no function";
    return {};
  }
  if (!source.library.empty())
    (*program)->setAttr(stencil::kLibraryAttr,
                        StringAttr::get(&context, source.library));
  if (failed(setTuning(*program, source)) ||
      failed(ask(*program, source.adjoints, stencil::kAdjointAttr, start)) ||
      failed(ask(*program, source.tangents, stencil::kTangentAttr, start)))
    return {};
  context.appendDialectRegistry(everything);
  return program;
}
