// A .npy file is a signature, a version, a Python dictionary and the elements.
#include "stencil-opt/Npy.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

using namespace llvm;
using namespace halocline;

static_assert(endianness::native == endianness::little);

static constexpr StringLiteral kSignature = "\x93NUMPY";
/// NumPy's codes, in the order of ElementType.
static constexpr StringRef kCodes[] = {"f4", "f8", "i4", "i8",
                                       "b1", "i1", "i2", "u1"};
/// NumPy starts the elements at a multiple of this.
static constexpr size_t kAlignment = 64;

namespace {
/// Reads the dictionary of a header.
class Header {
public:
  explicit Header(StringRef text) : rest(text) {}

  bool parse() {
    if (!take("{"))
      return false;
    while (!take("}")) {
      std::optional<StringRef> key = quoted();
      if (!key || !take(":") || !parseValue(*key))
        return false;
      take(",");
    }
    return code && isFortran && shape;
  }

  std::optional<StringRef> code;
  std::optional<bool> isFortran;
  std::optional<SmallVector<int64_t, 4>> shape;
  bool hasRecords = false;

private:
  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  std::optional<StringRef> quoted() {
    for (StringRef quote : {"'", "\""})
      if (take(quote)) {
        StringRef text;
        std::tie(text, rest) = rest.split(quote);
        return text;
      }
    return std::nullopt;
  }

  bool parseValue(StringRef key) {
    if (key == "descr") {
      hasRecords = take("[");
      code = quoted();
      return code && !hasRecords;
    }
    if (key == "fortran_order") {
      isFortran = take("True");
      return *isFortran || take("False");
    }
    if (key != "shape" || !take("("))
      return false;
    shape.emplace();
    while (!take(")")) {
      int64_t &extent = shape->emplace_back();
      if (rest.consumeInteger(10, extent) || extent < 0)
        return false;
      // Python 2 marked its long integers.
      take("L");
      take(",");
    }
    return true;
  }

  StringRef rest;
};
} // namespace

/// Takes all up to the elements off the front of `contents`.
static Expected<StringRef> takeHeader(StringRef &contents) {
  if (contents.starts_with("PK\x03\x04"))
    return createStringError(
        "is an archive of arrays, as np.savez writes; save "
        "each with np.save");
  if (!contents.consume_front(kSignature))
    return createStringError("is not a .npy file, as np.save writes");
  auto cutShort = [] { return createStringError("ends inside its header"); };
  if (contents.size() < 6)
    return cutShort();
  unsigned version = *contents.bytes_begin();
  if (version < 1 || version > 3)
    return createStringError("has version " + Twine(version) +
                             " of the .npy format; 1 to 3 can be read");
  size_t start = version == 1 ? 4 : 6;
  size_t length = version == 1 ? support::endian::read16le(contents.data() + 2)
                               : support::endian::read32le(contents.data() + 2);
  if (contents.size() < start + length)
    return cutShort();
  StringRef text = contents.substr(start, length);
  contents = contents.drop_front(start + length);
  return text;
}

Expected<NpyArray> halocline::parseNpy(StringRef contents) {
  Expected<StringRef> text = takeHeader(contents);
  if (!text)
    return text.takeError();
  Header header(*text);
  if (!header.parse())
    return createStringError(header.hasRecords
                                 ? "holds records; save one of their members"
                                 : "has a damaged header");
  StringRef code = header.code->ltrim("<>|=");
  const StringRef *known = find(kCodes, code);
  if (known == std::end(kCodes))
    return createStringError(
        "holds " +
        (code.starts_with("O") ? "Python objects"
                               : "the type '" + code.str() + "'") +
        ", but fields hold float32, float64, int8, int16, int32, int64, uint8 "
        "and bool; convert it with astype");

  NpyArray array = {static_cast<ElementType>(known - kCodes), *header.shape,
                    *header.isFortran, ""};
  int64_t size = sizeOf(array.type);
  std::optional<int64_t> bytes = size;
  for (int64_t extent : array.shape)
    if (bytes)
      bytes = checkedMul(*bytes, std::max<int64_t>(extent, 1));
  if (!bytes)
    return createStringError("has a shape that is too large for any array");
  if (is_contained(array.shape, 0))
    bytes = 0;
  if (static_cast<size_t>(*bytes) != contents.size())
    return createStringError("has " + Twine(contents.size()) +
                             " bytes of elements, but its shape needs " +
                             Twine(*bytes));
  array.bytes = contents.str();
  if (header.code->starts_with(">"))
    for (auto next = array.bytes.begin(); next != array.bytes.end();
         next += size)
      std::reverse(next, next + size);
  return array;
}

void halocline::printNpy(const NpyArray &array, raw_ostream &out) {
  std::string text;
  raw_string_ostream header(text);
  header << "{'descr': '" << (sizeOf(array.type) == 1 ? '|' : '<')
         << kCodes[static_cast<int>(array.type)]
         << "', 'fortran_order': " << (array.isFortran ? "True" : "False")
         << ", 'shape': (";
  for (int64_t extent : array.shape)
    header << extent << ", ";
  header << ")}";
  // The version and the length take four bytes, and the newline one.
  size_t used = kSignature.size() + 4 + text.size() + 1;
  header.indent(alignTo(used, kAlignment) - used) << '\n';
  out << kSignature << '\1' << '\0';
  support::endian::write(out, static_cast<uint16_t>(text.size()),
                         endianness::little);
  out << text << array.bytes;
}
