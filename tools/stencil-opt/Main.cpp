// stencil-opt: runs passes as mlir-opt does or, with --emit, compiles. With
// --run, it also runs what it has compiled.
#include "Compiler/Compile.h"
#include "Compiler/Dialects.h"
#include "Compiler/Passes.h"
#include "Compiler/Pipeline.h"
#include "Conversion/Passes.h"
#include "Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "stencil-opt/Run.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace halocline;

static cl::OptionCategory compiling("Compiling");

static cl::opt<Form> emitFlag(
    "emit", cl::desc("Compile the program to"), cl::cat(compiling),
    cl::values(
        clEnumValN(Form::Ptx, "ptx", "PTX"),
        clEnumValN(Form::Spirv, "spirv", "a SPIR-V binary"),
        clEnumValN(Form::LLVM, "llvm", "optimised LLVM IR"),
        clEnumValN(Form::Assembly, "asm", "the target's assembly"),
        clEnumValN(Form::Module, "module", "a file for hc_module_load"),
        clEnumValN(Form::Object, "object", "a module to link into a program"),
        clEnumValN(Form::Header, "header", "C wrappers for the object"),
        clEnumValN(Form::Fortran, "fortran", "Fortran wrappers for the object"),
        clEnumValN(Form::Report, "report",
                   "its kernels, launches, bytes moved and scratch")));

static cl::opt<std::string> targetFlag(
    "target", cl::cat(compiling), cl::value_desc("processor"),
    cl::desc(
        "With --emit or --run: cpu (this machine), a CPU such as x86-64-v3 or "
        "aarch64, a GPU such as sm_90, or spirv for OpenCL. The default "
        "is cpu, or sm_90 for PTX and spirv for SPIR-V"));

static cl::opt<bool>
    fuseFlag("fuse", cl::Hidden, cl::init(true),
             cl::desc("With --emit or --run: fuse statements"));

static cl::opt<bool> debugFlag(
    "debug-run", cl::cat(compiling),
    cl::desc("With --emit or --run: a run ends at the first store of a NaN or "
             "an infinity, as with HALOCLINE_DEBUG=1"));

static cl::list<std::string>
    adjointFlag("adjoint", cl::cat(compiling), cl::CommaSeparated,
                cl::value_desc("name"),
                cl::desc("With --emit or --run: add the adjoint of this "
                         "function, as name_adjoint"));

static cl::list<std::string>
    tangentFlag("tangent", cl::cat(compiling), cl::CommaSeparated,
                cl::value_desc("name"),
                cl::desc("With --emit or --run: add the tangent of this "
                         "function, as name_tangent"));

static cl::opt<std::string>
    libraryFlag("library", cl::cat(compiling), cl::value_desc("name"),
                cl::desc("With --emit: the name of the object's symbol and of "
                         "the Fortran module, in place of stencil.library"));

static cl::opt<std::string>
    runFlag("run", cl::cat(compiling), cl::value_desc("name"),
            cl::desc("Run this function and print its results. The fields that "
                     "it writes are saved in the folder that -o names"));

static cl::list<std::string> argumentFlag(
    "arg", cl::cat(compiling), cl::value_desc("file or number"),
    cl::desc("With --run: the next argument, as a .npy file or a number"));

static void registerPasses() {
  registerTransformsPasses();
  registerConversionPasses();
  registerCompilerPasses();
  registerPipelines();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::registerLoopInvariantCodeMotionPass();
  mlir::registerPass([] { return mlir::createLowerAffinePass(); });
}

/// Passes named beside --emit would be ignored.
static Error refusePassFlags() {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::PassManager passes(&context, mlir::ModuleOp::getOperationName(),
                           mlir::PassManager::Nesting::Implicit);
  if (succeeded(
          mlir::MlirOptMainConfig::createFromCLOptions().setupPassPipeline(
              passes)) &&
      passes.empty())
    return Error::success();
  return createStringError(
      Twine(runFlag.getNumOccurrences() ? "--run" : "--emit") +
      " runs the whole pipeline, and takes no pass");
}

/// Replaces a file at once or not at all, but writes through a link or device.
static Error writeFile(StringRef path, StringRef contents) {
  sys::fs::file_type type = sys::fs::get_file_type(path, /*Follow=*/false);
  if (path != "-" && (type == sys::fs::file_type::regular_file ||
                      type == sys::fs::file_type::status_error))
    return writeToOutput(path, [&](raw_ostream &out) {
      out << contents;
      return Error::success();
    });
  std::error_code code;
  raw_fd_ostream out(path, code);
  if (!code) {
    out << contents;
    out.flush();
    code = out.error();
    out.clear_error();
  }
  return code ? createFileError(path, code) : Error::success();
}

static Error compileFile(StringRef input, StringRef output) {
  if (Error error = refusePassFlags())
    return error;
  bool runs = runFlag.getNumOccurrences();
  // The linker resets every flag as it makes a CPU's module.
  std::string function = runFlag, library = libraryFlag;
  std::vector<std::string> arguments = argumentFlag;
  Form form = runs ? Form::Module : emitFlag;
  StringRef usual = form == Form::Ptx     ? "sm_90"
                    : form == Form::Spirv ? "spirv"
                                          : "cpu";
  Expected<Target> target =
      Target::parse(targetFlag.getNumOccurrences() ? targetFlag : usual);
  if (!target)
    return target.takeError();
  std::string trouble;
  std::unique_ptr<MemoryBuffer> text = mlir::openInputFile(input, &trouble);
  if (!text)
    return createStringError(trouble);

  std::string warnings;
  Source source{text->getBuffer(), text->getBufferIdentifier(),
                /*maySchedule=*/true, &warnings};
  source.adjoints = adjointFlag;
  source.tangents = tangentFlag;
  source.library = library;
  StringRef setting = std::getenv("HALOCLINE_DEBUG");
  if (!is_contained({"", "0", "1"}, setting))
    return createStringError("HALOCLINE_DEBUG is '" + setting +
                             "', but must be 0 or 1");
  Expected<std::string> compiled =
      compile(source, {*target, fuseFlag, debugFlag || setting == "1"}, form);
  errs() << warnings;
  if (!compiled)
    return compiled.takeError();
  return runs ? runOnFiles(*compiled, function, arguments, output)
              : writeFile(output, *compiled);
}

/// The library runs no static destructor, so nothing else empties this buffer.
static void flushOutput(int, void *) {
  outs().flush();
  if (outs().has_error()) {
    errs() << "error: cannot write the output: " << outs().error().message()
           << "\n";
    std::_Exit(1);
  }
}

/// The program's `main`. It is no part of the C API.
extern "C" __attribute__((visibility("default"))) int
hc_private_stencil_opt(int argc, char **argv) {
  on_exit(flushOutput, nullptr);
  mlir::DialectRegistry registry;
  registerDialects(registry);
  registerPasses();
  cl::SetVersionPrinter(
      [](raw_ostream &out) { out << "Halocline " HALOCLINE_VERSION "\n"; });
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "Halocline's stencil compiler\n", registry);

  ExitOnError exitOnError("error: ");
  if (emitFlag.getNumOccurrences() && runFlag.getNumOccurrences())
    exitOnError(createStringError("give --emit or --run, but not both"));
  if (!argumentFlag.empty() && !runFlag.getNumOccurrences())
    exitOnError(createStringError("--arg needs --run"));
  if (libraryFlag.getNumOccurrences() &&
      (libraryFlag.empty() || !emitFlag.getNumOccurrences()))
    exitOnError(createStringError("--library needs a name, and --emit"));
  if (emitFlag.getNumOccurrences() || runFlag.getNumOccurrences()) {
    exitOnError(compileFile(input, output));
    return 0;
  }
  if (targetFlag.getNumOccurrences())
    exitOnError(createStringError("--target needs --emit or --run"));
  if (debugFlag)
    exitOnError(createStringError("--debug-run needs --emit or --run"));
  if (!adjointFlag.empty() || !tangentFlag.empty())
    exitOnError(createStringError(
        "--adjoint and --tangent need --emit or --run; for single passes, give "
        "the "
        "function the attribute stencil.adjoint or stencil.tangent"));
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, input, output, registry));
}
