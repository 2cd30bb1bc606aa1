// Formats locations and gathers errors.
#include "Compiler/Diagnostics.h"

using namespace mlir;
using namespace halocline;

/// Later errors tend to follow from the first.
static constexpr unsigned kErrorsShown = 10;

std::string halocline::describeLocation(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  if (!place)
    return "";
  return llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(),
                       place.getLine(), place.getColumn());
}

std::string halocline::messagePrefix(Location location) {
  std::string place = describeLocation(location);
  return place.empty() ? place : place + ": ";
}

ErrorCollector::ErrorCollector(MLIRContext &context, std::string *warnings)
    : handler(&context, [this, warnings](Diagnostic &diagnostic) {
        if (warnings && diagnostic.getSeverity() == DiagnosticSeverity::Warning)
          *warnings += messagePrefix(diagnostic.getLocation()) +
                       "warning: " + diagnostic.str() + "\n";
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error ||
            ++count > kErrorsShown)
          return success();
        Location location = diagnostic.getLocation();
        messages += messagePrefix(location) + diagnostic.str() + "\n";
        while (auto call = dyn_cast<CallSiteLoc>(location)) {
          location = call.getCaller();
          messages += messagePrefix(location) + "note: called from here\n";
        }
        for (Diagnostic &note : diagnostic.getNotes())
          messages +=
              messagePrefix(note.getLocation()) + "note: " + note.str() + "\n";
        return success();
      }) {
  context.printOpOnDiagnostic(false);
}

llvm::Error ErrorCollector::take() {
  if (messages.empty())
    return llvm::createStringError(
        "internal compiler error: a pass failed without a message");
  return llvm::createStringError(StringRef(messages).rtrim('\n'));
}
