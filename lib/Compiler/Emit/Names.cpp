// Spells users' names in ASCII, and keeps them apart.
#include "Compiler/Emit/Names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace halocline;

static constexpr size_t kLongestStem = 40;

static std::string spellInAscii(StringRef name) {
  std::string stem;
  const UTF8 *next = name.bytes_begin();
  while (next != name.bytes_end()) {
    UTF32 letter = *next;
    const UTF8 *after = next;
    if (convertUTF8Sequence(&after, name.bytes_end(), &letter,
                            strictConversion) != conversionOK)
      after = next + 1;
    next = after;
    if (letter > 0x7f)
      stem += "u" + utohexstr(letter, /*LowerCase=*/true, /*Width=*/4);
    else if (isAlnum(static_cast<char>(letter)))
      stem += static_cast<char>(letter);
    else if (!stem.empty() && stem.back() != '_')
      stem += '_';
  }
  if (stem.empty() || !isAlpha(stem.front()) ||
      StringRef(stem + "_").starts_with_insensitive("hc_"))
    stem.insert(0, "x");
  return StringRef(stem).take_front(kLongestStem).rtrim('_').str();
}

void Scope::reserve(ArrayRef<StringRef> identifiers) {
  for (StringRef identifier : identifiers)
    taken.insert(identifier.lower());
}

std::string Scope::declare(StringRef name, StringRef suffix) {
  return choose(spellInAscii(name), suffix);
}

std::string Scope::extend(StringRef identifier, StringRef suffix) {
  return choose((identifier + suffix).str(), "");
}

std::string Scope::choose(const std::string &stem, StringRef suffix) {
  auto isTaken = [&](StringRef text) { return taken.contains(text.lower()); };
  std::string identifier = stem;
  for (int copy = 2; isTaken(identifier) || isTaken(identifier + suffix.str());
       ++copy)
    identifier = stem + "_" + itostr(copy);
  reserve({identifier, identifier + suffix.str()});
  return identifier;
}

std::string halocline::describeField(const Parameter &field) {
  if (field.dimensions.empty())
    return "one number";
  SmallVector<std::string> parts;
  for (const ArrayDimension &dimension : field.dimensions) {
    constexpr const char *lengths[] = {"nx", "ny", "nz", "members"};
    std::string part = dimension.extent == kDynamic ? lengths[dimension.axis]
                                                    : itostr(dimension.extent);
    if (dimension.haloLow != 0 || dimension.haloHigh != 0)
      part =
          formatv("{0}+{1}+{2}", dimension.haloLow, part, dimension.haloHigh);
    parts.push_back(part);
  }
  return join(parts, " by ");
}

bool halocline::hasBounds(const Parameter &parameter) {
  return !parameter.whole &&
         any_of(parameter.dimensions, [](const ArrayDimension &dimension) {
           return dimension.axis != kBatchAxis;
         });
}

std::string halocline::stemOf(const Module &module, const Naming &naming) {
  return spellInAscii(naming.library.empty() ? module.entries.front().name
                                             : naming.library);
}

std::string halocline::embeddedSymbol(const Module &module,
                                      const Naming &naming) {
  return (naming.library.empty() ? "halocline_module_" : "halocline_library_") +
         stemOf(module, naming);
}
