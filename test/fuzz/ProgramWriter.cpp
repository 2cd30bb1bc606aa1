// Turns a fuzzer's bytes into the text of a well-typed stencil program.

#include "ProgramWriter.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;
using std::string;

namespace {

struct Value {
  string name, type;
  /// For a field or a value on the grid.
  string axes;
};

struct Field {
  Value value;
  string alias;
  std::vector<string> data;
};

class Writer {
public:
  explicit Writer(FuzzedDataProvider &bytes) : bytes(bytes) {}
  string run();

private:
  int upTo(int most) { return bytes.ConsumeIntegralInRange(0, most); }
  /// False once the bytes have run out.
  bool rarely() { return upTo(31) == 31; }
  template <typename T>
  T pick(const std::vector<T> &all) {
    return all[upTo(static_cast<int>(all.size()) - 1)];
  }
  string word(llvm::StringRef words) {
    return pick(std::vector<llvm::StringRef>(llvm::split(words, ' ').begin(),
                                             llvm::split(words, ' ').end()))
        .str();
  }
  string elementType() { return word("f64 f64 f32 i32 i64 i1"); }
  string integer(llvm::StringRef usual);
  string emit(const string &operation);

  void addField(string &types, string &arguments);
  string bound(const string &axis);
  string convert(const Value &value, const string &type);
  Value leaf(string &axes);
  Value formula(std::vector<Value> known, string &axes);
  void addApply();
  void addScan();
  void addStore();
  void addStatements(int depth);

  FuzzedDataProvider &bytes;
  string text;
  int names = 0;
  std::vector<Field> fields;
  std::vector<Value> temps;
  std::vector<string> integers = {"%n"};
};

bool isReal(const string &type) { return type[0] == 'f'; }
bool has(const string &axes, char axis) {
  return llvm::is_contained(axes, axis);
}
string without(string axes, char axis) {
  llvm::erase(axes, axis);
  return axes;
}

} // namespace

string Writer::integer(llvm::StringRef usual) {
  return word(rarely() ? "-3 7 128 -129 65536 1048576 -1048576 2147483648 "
                         "281474976710656 -281474976710656 9223372036854775807"
                       : usual);
}

string Writer::emit(const string &operation) {
  string name = "%v" + std::to_string(names++);
  text += name + " = " + operation + "\n";
  return name;
}

void Writer::addField(string &types, string &arguments) {
  Field field;
  if (!fields.empty() && upTo(2) == 0) {
    field = pick(fields);
  } else {
    string axes = word("xyz xyz xyz zyx xy x z yz zx -");
    field.value = {"", elementType(), axes = without(axes, '-')};
    field.alias = "!t" + std::to_string(fields.size());
    string shape, at;
    std::vector<string> halos, rules, strides;
    for (char axis : axes) {
      shape += (rarely() ? word("0 1 4 5 281474976710656") : "?") + "x";
      at += rarely() ? "f" : word("- c");
      halos.push_back(
          formatv("[{0}, {1}]", word("3 3 0 1 7"), word("3 3 0 2")));
      string low = word("none periodic value gradient"), high = low;
      if (axis == 'y' && rarely())
        high = word("fold_u fold_f");
      rules.push_back(formatv("[{0}, {1}]", low, high));
      for (const string &rule : {low, high})
        field.data.resize(field.data.size() +
                              (rule == "gradient"                     ? 2
                               : rule == "none" || rule == "periodic" ? 0
                                                                      : 1),
                          "%x");
      strides.push_back(rarely()          ? integer("? 2 0 -1")
                        : strides.empty() ? "1"
                                          : "?");
    }
    types += formatv(
        "{0} = !stencil.field<{1}{2}, axes = \"{3}\", at = \"{4}\", "
        "halo = [{5}], boundary = [{6}], strides = [{7}]{8}>\n",
        field.alias, shape, field.value.type, axes, at, llvm::join(halos, ", "),
        llvm::join(rules, ", "), llvm::join(strides, ", "),
        rarely() ? ", layout = \"grid\"" : "");
  }
  field.value.name = "%f" + std::to_string(fields.size());
  arguments += formatv(", {0}: {1}", field.value.name, field.alias);
  if (rarely())
    arguments += " {stencil.same_as = 2}";
  fields.push_back(field);
}

string Writer::bound(const string &axis) {
  int kind = upTo(5);
  if (kind < 2)
    return emit("arith.constant " + integer("0 1 2 -1") + " : i64");
  if (kind == 2)
    return emit("stencil.end " + axis);
  if (kind == 3)
    return pick(integers);
  string left = bound(axis), right = bound(axis);
  return emit(formatv("arith.{0} {1}, {2} : i64",
                      word("subi addi muli minsi maxsi"), left, right));
}

string Writer::convert(const Value &value, const string &type) {
  if (value.type == type)
    return value.name;
  bool wider = std::stoi(type.substr(1)) > std::stoi(value.type.substr(1));
  bool truth = value.type == "i1";
  const char *cast = isReal(value.type) ? (!isReal(type) ? "fptosi"
                                           : wider       ? "extf"
                                                         : "truncf")
                     : isReal(type)     ? (truth ? "uitofp" : "sitofp")
                     : wider            ? (truth ? "extui" : "extsi")
                                        : "trunci";
  return emit(formatv("arith.{0} {1} : {2} to {3}", cast, value.name,
                      value.type, type));
}

Value Writer::leaf(string &axes) {
  int kind = upTo(7);
  string axis = word("x y z");
  if (kind == 7)
    return {"%x", "f64", ""};
  if (kind == 6) {
    axes += axis;
    string index = emit("stencil.index " + axis), limit = bound(axis);
    return {emit(formatv("arith.cmpi {0}, {1}, {2} : i64",
                         word("sgt slt eq ne sge sle ult"), index, limit)),
            "i1", ""};
  }
  Value temp = pick(temps);
  axes += temp.axes;
  if (rarely() && isReal(temp.type))
    return {emit(formatv("stencil.{0} {1} along {2} : {3}", word("delta mean"),
                         temp.name, axis, temp.type)),
            temp.type, ""};
  string offsets;
  if (kind > 2)
    offsets = formatv("[{0}, {1}, {2}]", integer("0 1 -1"), integer("0 0 1 -1"),
                      integer("0 0 1 -1"));
  return {emit(formatv("stencil.access {0}{1} : {2}", temp.name, offsets,
                       temp.type)),
          temp.type, ""};
}

Value Writer::formula(std::vector<Value> known, string &axes) {
  known.push_back(leaf(axes));
  for (int count = upTo(7); count > 0; --count) {
    Value left = known.back(), right = upTo(1) ? pick(known) : leaf(axes);
    string type = left.type, other = convert(right, type), operation;
    int kind = upTo(7);
    if (kind == 7) {
      string test = convert(leaf(axes), "i1");
      operation = formatv("arith.select {0}, {1}, {2}", test, left.name, other);
    } else if (kind == 6 && isReal(type)) {
      operation =
          formatv("math.{0} {1}",
                  word("sqrt absf floor ceil trunc roundeven exp log sin "
                       "tanh erf cbrt"),
                  left.name);
    } else {
      operation = formatv(
          "{0} {1}, {2}",
          word(isReal(type)   ? "arith.addf arith.mulf arith.subf arith.divf "
                                "arith.minimumf stencil.mod math.powf"
               : type == "i1" ? "arith.andi arith.ori arith.xori arith.addi "
                                "arith.shli arith.maxsi math.ipowi"
                              : "arith.addi arith.muli arith.shli arith.maxsi "
                                "stencil.floordiv math.ipowi"),
          left.name, other);
    }
    known.push_back({emit(operation + " : " + type), type, ""});
  }
  return known.back();
}

void Writer::addApply() {
  string type = elementType(), axes;
  string name = emit("stencil.apply -> " + type + " {");
  string result = convert(formula({}, axes), type);
  text += formatv("stencil.yield {0} : {1}\n}\n", result, type);
  temps.push_back({name, type, axes});
}

void Writer::addScan() {
  string axes = word("z x y"), carry = "%carry" + std::to_string(names);
  Value start = pick(temps);
  string startType = "!stencil.temp<" + start.type + ">";
  if (has(start.axes, axes[0]))
    start = {"%x", startType = "f64", ""};
  string name =
      emit(formatv("stencil.scan {0} {1} ({2} = {3} : {4}) {{", axes,
                   upTo(1) ? "reverse" : "", carry, start.name, startType));
  string next = convert(formula({{carry, start.type, ""}}, axes), start.type);
  text += formatv("stencil.yield {0} : {1}\n}\n", next, start.type);
  temps.push_back({name, start.type, axes + start.axes});
}

void Writer::addStore() {
  Field field = pick(fields);
  Value value = upTo(1) ? pick(temps) : temps.back();
  for (char axis : string("xyz"))
    if (has(value.axes, axis) && !has(field.value.axes, axis))
      value.name = emit(formatv("stencil.take {0} {1}({2}) : {3}", value.name,
                                axis, bound({axis}), value.type));
  string type = field.value.type;
  string name = emit("stencil.apply -> " + type + " {");
  value.name =
      emit(formatv("stencil.access {0}[0] : {1}", value.name, value.type));
  string result = convert(value, type), region;
  text += formatv("stencil.yield {0} : {1}\n}\n", result, type);
  for (char axis : field.value.axes)
    if (upTo(5) == 5)
      region += formatv(" {0}({1}, {2})", axis, bound({axis}), bound({axis}));
  text += formatv("stencil.store {0} to {1}{2} : {3}\n", name, field.value.name,
                  region, field.alias);
}

void Writer::addStatements(int depth) {
  for (int count = 1 + upTo(11); count > 0 && bytes.remaining_bytes();
       --count) {
    Field field = pick(fields);
    int kind = temps.empty() ? 0 : upTo(11);
    if (kind < 2) {
      temps.push_back(field.value);
      temps.back().name = emit(
          formatv("stencil.load {0} : {1}", field.value.name, field.alias));
    } else if (kind < 4) {
      addApply();
    } else if (kind < 7) {
      addStore();
    } else if (kind == 7) {
      addScan();
    } else if (Value temp = pick(temps); kind == 8 && !temp.axes.empty()) {
      char axis = temp.axes[0];
      bool whole = upTo(2) == 2;
      temps.push_back(
          {emit(formatv("stencil.reduce {0} {1} {2} : {3}",
                        word(temp.type == "i1" ? "min max" : "sum min max"),
                        temp.name, whole ? "" : string("along ") + axis,
                        temp.type)),
           temp.type, whole ? "" : without(temp.axes, axis)});
    } else if (kind == 9) {
      std::vector<string> types(field.data.size(), "f64");
      string data = formatv("({0} : {1})", llvm::join(field.data, ", "),
                            llvm::join(types, ", "));
      text += formatv("stencil.fill_halo {0} {1} : {2}\n", field.value.name,
                      types.empty() ? "" : data, field.alias);
    } else if (Field other = pick(fields);
               kind == 10 && other.alias == field.alias) {
      text += formatv("stencil.swap {0}, {1} : {2}\n", field.value.name,
                      other.value.name, field.alias);
    } else if (depth < 3) {
      string passes = rarely() ? bound("x") : pick(integers);
      size_t outer = temps.size();
      integers.push_back("%pass" + std::to_string(names++));
      text += formatv("scf.for {0} = %zero to {1} step %one : i64 {{\n",
                      integers.back(), passes);
      addStatements(depth + 1);
      text += "}\n";
      integers.pop_back();
      temps.resize(outer);
    }
  }
}

string Writer::run() {
  string types, arguments = "%n: i64, %x: f64";
  for (int count = 1 + upTo(4); count > 0; --count)
    addField(types, arguments);
  string math = word("strict fast");
  addStatements(0);
  if (!temps.empty())
    addStore();
  Value result = {"%x", "f64", ""};
  if (!temps.empty() && temps.back().axes.empty())
    result = {emit(formatv("stencil.number {0} : {1}", temps.back().name,
                           temps.back().type)),
              temps.back().type, ""};
  return formatv("{0}func.func @drawn({1}) -> {2} attributes {{stencil.math = "
                 "\"{3}\"} {{\n%zero = arith.constant 0 : i64\n"
                 "%one = arith.constant 1 : i64\n{4}return {5} : {2}\n}\n",
                 types, arguments, result.type, math, text, result.name);
}

string halocline::test::writeProgram(FuzzedDataProvider &bytes) {
  return Writer(bytes).run();
}
