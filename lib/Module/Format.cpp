// The file format of modules; docs/module-format.md describes it.

#include "Module/Format.h"

#include "Module/Error.h"

using namespace halocline;

static constexpr std::string_view kSignature = "\x89HCM";
/// Keeps the reader's recursion shallow, and is above the compiler's limit.
static constexpr int kDeepestNesting = 64;

/// FNV-1a.
static uint64_t checksum(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes)
    hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

static void appendWord(std::string &bytes, uint64_t word, int size) {
  for (int i = 0; i < size; ++i)
    bytes += static_cast<char>(word >> 8 * i);
}

static uint64_t wordAt(std::string_view bytes, size_t offset, int size) {
  uint64_t word = 0;
  for (int i = 0; i < size; ++i)
    word |= uint64_t{static_cast<uint8_t>(bytes[offset + i])} << 8 * i;
  return word;
}

[[noreturn]] static void damaged(const char *cause) {
  fail(Fault::Module, {"the module is damaged: ", cause});
}

/// Hands the members of a record to `visit`, in the file's order. The reader
/// and the writer share this one list.
template <typename Visitor, typename Whole>
static void visitMembers(Visitor &visit, Whole &r) {
  using T = std::remove_const_t<Whole>;
  if constexpr (std::is_same_v<T, ArrayDimension>)
    visit(r.axis, r.extent, r.stride, r.haloLow, r.haloHigh, r.location,
          r.ruleLow, r.ruleHigh);
  else if constexpr (std::is_same_v<T, Parameter>)
    visit(r.name, r.type, r.isField, r.dimensions, r.layoutGroup, r.sameAs,
          r.written, r.whole);
  else if constexpr (std::is_same_v<T, Expr>)
    visit(r.op, r.a, r.b, r.c, r.value);
  else if constexpr (std::is_same_v<T, ExprRange>)
    visit(r.low, r.high);
  else if constexpr (std::is_same_v<T, Scratch>) {
    visit(r.type, r.axes, r.ranges, r.whole);
    if (visit.version >= 4)
      visit(r.model, r.hasModelStrides);
  } else if constexpr (std::is_same_v<T, Operand>)
    visit(r.kind, r.index, r.reads, r.writes, r.reachLow, r.reachHigh,
          r.anywhere);
  else if constexpr (std::is_same_v<T, Launch>) {
    visit(r.kernel, r.box, r.operands);
    if (visit.version >= 4)
      visit(r.members, r.keepsToMember);
  } else if constexpr (std::is_same_v<T, Loop>)
    visit(r.count, r.body);
  else if constexpr (std::is_same_v<T, Swap>)
    visit(r.first, r.second);
  else if constexpr (std::is_same_v<T, Clear>)
    visit(r.buffer);
  else if constexpr (std::is_same_v<T, Require>)
    visit(r.condition, r.text, r.values);
  else if constexpr (std::is_same_v<T, ExchangeStart>) {
    visit(r.pack, r.unpack, r.filled, r.copied);
    if (visit.version >= 4)
      visit(r.transposed);
    if (visit.version >= 5)
      visit(r.kind, r.margins, r.windows);
  } else if constexpr (std::is_same_v<T, Margin>)
    visit(r.low, r.high);
  else if constexpr (std::is_same_v<T, ExchangeStart::Window>)
    visit(r.field, r.isMirrored, r.x, r.y);
  else if constexpr (std::is_same_v<T, Trade>)
    visit(r.passes, r.passBytes, r.copiedBytes, r.renewedBytes, r.keptBytes,
          r.exchanges, r.layers, r.growth);
  else if constexpr (std::is_same_v<T, ExchangeWait>)
    visit();
  else if constexpr (std::is_same_v<T, Combine>)
    visit(r.buffer, r.isSum, r.over);
  else if constexpr (std::is_same_v<T, Break>)
    visit(r.condition);
  else if constexpr (std::is_same_v<T, Inspect>)
    visit(r.buffer, r.box, r.place, r.name);
  else if constexpr (std::is_base_of_v<Notice, T>)
    visit(r.condition, r.text, r.values);
  else if constexpr (std::is_same_v<T, Record>) {
    visit(r.tape, r.state, r.needed, r.memory, r.afterFills);
    if (visit.version >= 6)
      visit(r.keepsValues);
  } else if constexpr (std::is_same_v<T, Rewind> || std::is_same_v<T, Replay>)
    visit(r.tape);
  else if constexpr (std::is_same_v<T, Discard>)
    visit(r.buffer, r.box);
  else if constexpr (std::is_same_v<T, Entry>) {
    visit(r.name, r.source, r.parameters, r.exprs, r.scratch, r.steps,
          r.results, r.split, r.scratchMargin);
    if (visit.version >= 5)
      visit(r.trades, r.allowsHoles);
  } else if constexpr (std::is_same_v<T, KernelParameter>)
    visit(r.kind, r.operand, r.axis);
  else if constexpr (std::is_same_v<T, Kernel>) {
    visit(r.symbol, r.parameters, r.order, r.wholeAxes, r.tile, r.block,
          r.workspace, r.workspacePerLevel, r.cost);
    if (visit.version >= 3)
      visit(r.freeAxes, r.leastMarch, r.mostMarch);
  } else
    visit(r.target, r.architecture, r.features, r.entries, r.kernels, r.code);
}

namespace {

class Writer {
public:
  template <typename... Ts>
  void operator()(const Ts &...values) {
    (write(values), ...);
  }
  const uint64_t version = kFormatVersion;
  std::string bytes;

private:
  void writeInteger(int64_t number) {
    uint64_t rest = static_cast<uint64_t>(number) << 1;
    if (number < 0)
      rest = ~rest;
    for (; rest >= 0x80; rest >>= 7)
      bytes += static_cast<char>(rest | 0x80);
    bytes += static_cast<char>(rest);
  }
  void write(const std::string &text) {
    write(text.size());
    bytes += text;
  }
  void write(const Step &step) {
    write(step.action.index());
    std::visit(*this, step.action);
  }
  template <typename T>
  void write(const std::vector<T> &list) {
    write(list.size());
    for (const T &item : list)
      write(item);
  }
  template <typename T>
  void write(const std::array<T, kNumAxes> &triple) {
    for (const T &item : triple)
      write(item);
  }
  template <typename T>
  void write(const T &value) {
    if constexpr (std::is_class_v<T>)
      visitMembers(*this, value);
    else
      writeInteger(static_cast<int64_t>(value));
  }
};

class Reader {
public:
  Reader(std::string_view bytes, uint64_t version)
      : version(version), rest(bytes) {}
  template <typename... Ts>
  void operator()(Ts &...values) {
    (read(values), ...);
  }
  bool atEnd() const { return rest.empty(); }
  const uint64_t version;

private:
  int64_t readInteger() {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
      uint64_t byte = static_cast<uint8_t>(rest.front());
      rest.remove_prefix(1);
      bits |= (byte & 0x7f) << shift;
      if (byte < 0x80)
        return static_cast<int64_t>(bits & 1 ? ~(bits >> 1) : bits >> 1);
    }
    damaged("a number has no end");
  }
  size_t readCount() {
    auto count = static_cast<uint64_t>(readInteger());
    if (count > rest.size())
      damaged("a list is longer than the file");
    return count;
  }
  void read(std::string &text) {
    size_t size = readCount();
    text = rest.substr(0, size);
    rest.remove_prefix(size);
  }
  template <size_t Kind = 0>
  void readAction(Step &step, int64_t kind) {
    if constexpr (Kind == std::variant_size_v<decltype(step.action)>)
      damaged("a step is of no known kind");
    else if (kind == Kind)
      read(step.action.emplace<Kind>());
    else
      readAction<Kind + 1>(step, kind);
  }
  void read(Step &step) {
    if (++depth > kDeepestNesting)
      damaged("its loops nest too deeply");
    readAction(step, readInteger());
    --depth;
  }
  /// The list grows as items arrive, so a false count allocates nothing.
  template <typename T>
  void read(std::vector<T> &list) {
    for (size_t count = readCount(); count > 0; --count)
      read(list.emplace_back());
  }
  template <typename T>
  void read(std::array<T, kNumAxes> &triple) {
    for (T &item : triple)
      read(item);
  }
  template <typename T>
  void read(T &value) {
    if constexpr (std::is_class_v<T>) {
      visitMembers(*this, value);
    } else {
      int64_t number = readInteger();
      value = static_cast<T>(number);
      if (static_cast<int64_t>(value) != number)
        damaged("a number is too large for its place");
    }
  }

  std::string_view rest;
  int depth = 0;
};

} // namespace

std::string halocline::sealModule(std::string_view body) {
  std::string bytes(kSignature);
  appendWord(bytes, kFormatVersion, 4);
  appendWord(bytes, kHeaderBytes + body.size(), 8);
  appendWord(bytes, checksum(body), 8);
  bytes += body;
  return bytes;
}

std::string halocline::writeModule(const Module &module) {
  Writer writer;
  writer(module);
  return sealModule(writer.bytes);
}

uint64_t halocline::moduleSize(std::string_view header) {
  if (header.substr(0, kSignature.size()) != kSignature)
    fail(Fault::Module, {"this is not a Halocline module; make one with "
                         "'stencil-opt --emit=module'"});
  if (header.size() < kHeaderBytes)
    damaged("it is cut short inside its header");
  uint64_t version = wordAt(header, 4, 4);
  if (version > kFormatVersion)
    fail(Fault::Module,
         {"the module has format version ", version, ", which is newer than ",
          "this runtime's version ", kFormatVersion,
          "; update Halocline or compile the module again"});
  if (version == 0)
    damaged("its format version is 0");
  return wordAt(header, 8, 8);
}

Module halocline::readModule(std::string_view bytes) {
  uint64_t size = moduleSize(bytes);
  if (size > bytes.size())
    fail(Fault::Module, {"the module is damaged: it is cut short at ",
                         bytes.size(), " of ", size, " bytes"});
  if (size < bytes.size())
    damaged("it is longer than its header says");
  std::string_view body = bytes.substr(kHeaderBytes);
  if (checksum(body) != wordAt(bytes, 16, 8))
    damaged("its checksum does not match");

  Module module;
  Reader reader(body, wordAt(bytes, 4, 4));
  reader(module);
  if (!reader.atEnd())
    damaged("bytes follow its last record");
  validateModule(module);
  return module;
}
