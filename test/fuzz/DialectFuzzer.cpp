// Compiles drawn programs, whole or damaged. Each must compile or be refused
// with a message of the compiler's own.

#include "Compiler/Compile.h"
#include "ProgramWriter.h"
#include "llvm/Support/raw_ostream.h"

using namespace halocline;

// MLIR's archives are not instrumented, and share allocators with code that is.
extern "C" __attribute__((visibility("default"))) const char *
__asan_default_options() { // NOLINT(bugprone-reserved-identifier)
  return "allow_user_poisoning=0";
}

/// Deletes, repeats or overwrites one stretch of `text`.
static void damage(std::string &text, FuzzedDataProvider &bytes) {
  auto place = [&] {
    return bytes.ConsumeIntegralInRange<size_t>(0, text.size());
  };
  size_t from = place();
  auto length = bytes.ConsumeIntegralInRange<size_t>(0, 60);
  int kind = bytes.ConsumeIntegralInRange(0, 2);
  if (kind == 0)
    text.erase(from, length);
  else if (kind == 1)
    text.insert(place(), text.substr(from, length));
  else
    text.replace(from, length % 4, bytes.ConsumeRandomLengthString(length));
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FuzzedDataProvider bytes(data, size);
  const char *name =
      bytes.PickValueInArray({"x86-64-v3", "sm_90", "x86-64", "x86-64-v4"});
  Options options{llvm::cantFail(Target::parse(name)),
                  bytes.ConsumeIntegralInRange(0, 3) < 3};
  // A report stops short of LLVM, and is several times as quick.
  Form form =
      bytes.PickValueInArray({Form::Report, Form::Report, Form::Report,
                              Form::Header, Form::Fortran, Form::Object});
  int faults = bytes.ConsumeIntegralInRange(-8, 3);
  std::string text = test::writeProgram(bytes);
  for (; faults > 0; --faults)
    damage(text, bytes);

  llvm::Expected<std::string> output = compile({text, "drawn"}, options, form);
  std::string message = output ? "" : llvm::toString(output.takeError());
  if (std::getenv("HALOCLINE_TEST_SHOW_PROGRAMS"))
    llvm::errs() << text << "// " << name << ": " << message << "\n";
  for (llvm::StringRef sign :
       {"internal compiler error", "out of memory", "failed to legalize"})
    if (llvm::StringRef(message).contains(sign)) {
      llvm::errs() << text << "// " << name << ": " << message << "\n";
      std::abort();
    }
  return 0;
}
