// Points out the attributes that are misspelt or misplaced, and so ignored.

#include "Transforms/Check/Checks.h"
#include "dialect/Control.h"
#include "dialect/Derive.h"
#include "dialect/Export.h"
#include "dialect/Machine.h"
#include "dialect/Queries.h"

using namespace mlir;

namespace halocline::stencil {

namespace {

enum class Place : uint8_t { Module, Function, Argument, Operation, Elsewhere };

struct Known {
  StringRef name;
  Place place;
  /// Whether a program that lacks it can give another result. The runtime
  /// refuses the overlap that a lost `same_as` leaves, so that cannot.
  bool matters = false;
};

} // namespace

/// The edits from `given` to the name that it may stand for. The prefix may be
/// left out, or be another.
static unsigned distance(StringRef given, StringRef name) {
  auto last = [](StringRef whole) {
    return whole.substr(whole.rfind('.') + 1);
  };
  unsigned edits = given.edit_distance_insensitive(name);
  if (given.starts_with("stencil.") || given.starts_with("halocline.") ||
      !given.contains('.'))
    return std::min(edits, last(given).edit_distance_insensitive(last(name)));
  return edits;
}

static LogicalResult checkName(StringRef given, Place place,
                               ArrayRef<Known> known, Location loc,
                               const Twine &owner) {
  const Known &nearest =
      *llvm::min_element(known, [&](const Known &left, const Known &right) {
        return std::pair(distance(given, left.name), left.place != place) <
               std::pair(distance(given, right.name), right.place != place);
      });
  if (given == nearest.name && place == nearest.place)
    return success();
  // A name without a dialect may be a note of the user's, or of another tool.
  unsigned edits = distance(given, nearest.name);
  bool ours = given.starts_with("stencil.");
  if (!ours && edits > (given.contains('.') ? 2 : 1))
    return success();

  bool refused =
      nearest.matters && edits <= 2 && (ours || place == nearest.place);
  InFlightDiagnostic report = refused ? emitError(loc) : emitWarning(loc);
  report << owner << " takes no " << given;
  if (given != nearest.name)
    report << "; the nearest known attribute is " << nearest.name;
  if (place != nearest.place)
    report << "; put it on "
           << (nearest.place == Place::Module     ? "the module"
               : nearest.place == Place::Function ? "the function"
                                                  : "an argument");
  return failure(refused);
}

static LogicalResult checkArgument(func::FuncOp function, unsigned number,
                                   ArrayRef<Known> known) {
  Location loc = function.getLoc();
  std::string owner = "argument " + std::to_string(number) + " of '" +
                      function.getName().str() + "'";
  for (NamedAttribute attribute :
       function_interface_impl::getArgAttrs(function, number)) {
    StringRef name = attribute.getName();
    Attribute value = attribute.getValue();
    if (name != kLikeAttr &&
        failed(checkName(name, Place::Argument, known, loc, owner)))
      return failure();
    if (name == kNameAttr && !isa<StringAttr>(value))
      emitWarning(loc) << "the " << name << " of " << owner
                       << " is ignored: it must be a string, not " << value;
    if (auto flag = dyn_cast<IntegerAttr>(value); name == kWholeAttr && flag &&
                                                  flag.getValue().isZero() &&
                                                  function->hasAttr(kSplitAttr))
      return emitError(loc) << "the " << name << " of " << owner
                            << " cannot be " << value << "; leave it out";
  }
  return success();
}

LogicalResult checkAttributes(Operation *op) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function && op->getDiscardableAttrDictionary().empty())
    return success();
  SmallVector<Known> known = {
      {kLibraryAttr, Place::Module},
      {kGenericAttr, Place::Function},
      {kMathAttr, Place::Function},
      {kSplitAttr, Place::Function, true},
      {kHolesAttr, Place::Function, true},
      {kTuningAttr, Place::Function},
      {kDebugAttr, Place::Function},
      {kReverseAttr, Place::Function, true},
      {kForwardAttr, Place::Function, true},
      {kKeepsAttr, Place::Function, true},
      {kAdjointAttr, Place::Function},
      {kTangentAttr, Place::Function},
      {kTangentOfAttr, Place::Argument, true},
      {kCotangentAttr, Place::Argument, true},
      {kSeededAttr, Place::Argument, true},
      {kSeedAttr, Place::Argument, true},
      {kMemoryAttr, Place::Argument},
      {kNameAttr, Place::Argument},
      {kSameAsAttr, Place::Argument},
      {kWholeAttr, Place::Argument, op->hasAttr(kSplitAttr)}};
  // An operation of ours that goes without one of its own takes a default.
  if (isa_and_present<StencilDialect>(op->getDialect()))
    for (StringAttr name : op->getName().getAttributeNames())
      known.push_back({name, Place::Operation, !op->hasAttr(name)});

  Place place = function            ? Place::Function
                : isa<ModuleOp>(op) ? Place::Module
                                    : Place::Operation;
  std::string owner = function ? "'" + function.getName().str() + "'"
                               : op->getName().getStringRef().str();
  bool refused = false;
  for (NamedAttribute attribute : op->getDiscardableAttrs()) {
    StringRef name = attribute.getName();
    if (name == kTargetAttr && isa<ModuleOp>(op)) {
      if (!isa<TargetAttr>(attribute.getValue()))
        return emitError(op->getLoc())
               << "a module needs a #stencil.target as its " << name << ", not "
               << attribute.getValue();
      continue;
    }
    if (auto text = dyn_cast<StringAttr>(attribute.getValue());
        (name == kLibraryAttr || name == kGenericAttr) &&
        (!text || text.empty()))
      return emitError(op->getLoc())
             << owner << " needs a name in quotes as its " << name << ", not "
             << attribute.getValue();
    if ((name == kInitialAttr && isa<StoreOp>(op)) ||
        (name == kComparedAttr && isa<ReduceOp>(op)) ||
        (name == kFatalAttr && isa<BreakIfOp>(op)))
      continue;
    if (name == kSelfAdjointAttr && op->getNumRegions() && !function)
      continue;
    if (!function || (name != kCheckedAttr && name != kEntryAttr))
      refused |= failed(checkName(name, place, known, op->getLoc(), owner));
  }
  if (!function)
    return failure(refused);
  for (unsigned number = 0; number < function.getNumArguments(); ++number)
    refused |= failed(checkArgument(function, number, known));
  for (unsigned number = 0; number < function.getNumResults(); ++number)
    for (NamedAttribute attribute :
         function_interface_impl::getResultAttrs(function, number))
      refused |= failed(checkName(attribute.getName(), Place::Elsewhere, known,
                                  op->getLoc(), "a result of " + owner));
  return failure(refused);
}

} // namespace halocline::stencil
