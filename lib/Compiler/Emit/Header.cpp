// Writes the C header of a module that is linked into a program.
#include "Compiler/Emit/Emit.h"

#include "Compiler/Emit/Names.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace llvm;
using namespace halocline;

namespace {
struct Spelling {
  StringRef type, name, code;
};
} // namespace

static Spelling spell(ElementType type) {
  static constexpr Spelling spellings[] = {
      {"float", "float32", "HC_FLOAT32"}, {"double", "float64", "HC_FLOAT64"},
      {"int32_t", "int32", "HC_INT32"},   {"int64_t", "int64", "HC_INT64"},
      {"bool", "bool", "HC_BOOL"},        {"int8_t", "int8", "HC_INT8"},
      {"int16_t", "int16", "HC_INT16"},   {"uint8_t", "uint8", "HC_UINT8"}};
  return spellings[static_cast<int>(type)];
}

static std::string stringLiteral(StringRef text) {
  std::string literal;
  raw_string_ostream out(literal);
  for (char letter : text) {
    if (isAlnum(letter) || letter == '_')
      out << letter;
    else
      out << format("\\%03o", static_cast<unsigned char>(letter));
  }
  return '"' + literal + '"';
}

/// The type that a wrapper takes a field as. Read and written fields share it,
/// so that one variable serves every entry.
static std::string viewType(const Parameter &field, bool isWithin) {
  if (field.dimensions.empty())
    return (field.written ? "" : "const ") + spell(field.type).type.str() +
           " *";
  return formatv("hc_{0}_{1}d{2} ", spell(field.type).name,
                 field.dimensions.size(),
                 isWithin && hasBounds(field) ? "_at" : "");
}

static void writeViewTypes(const Module &module, raw_ostream &out) {
  std::set<std::pair<ElementType, size_t>> views;
  for (const Entry &entry : module.entries)
    for (const Parameter &parameter : entry.parameters)
      if (!parameter.dimensions.empty())
        views.insert({parameter.type, parameter.dimensions.size()});
  for (auto [type, rank] : views)
    out << formatv(R"(
#ifndef {3}_{2}D
#define {3}_{2}D
typedef struct hc_{1}_{2}d {{
  {0} *data;
  int64_t extents[{2}]; /* Halos included. */
  int64_t strides[{2}]; /* In elements. */
} hc_{1}_{2}d;
#endif

#ifndef {3}_{2}D_AT
#define {3}_{2}D_AT
typedef struct hc_{1}_{2}d_at {{
  {0} *data;
  int64_t extents[{2}];
  int64_t strides[{2}];
  int64_t lower[{2}]; /* The indices of the element at `data`. */
} hc_{1}_{2}d_at;
#endif
)",
                   spell(type).type, spell(type).name, rank, spell(type).code);
}

static void writeBinding(const Parameter &parameter, StringRef name,
                         size_t index, StringRef device, bool isWithin,
                         raw_ostream &out) {
  if (!parameter.isField) {
    out << formatv("  if (!status)\n"
                   "    status = hc_call_set_{0}(call, {1}, {2});\n",
                   isFloat(parameter.type) ? "float" : "int", index, name);
    return;
  }
  SmallVector<std::string> extents(kMostDimensions, "0"),
      strides(kMostDimensions, "0");
  for (size_t i = 0; i < parameter.dimensions.size(); ++i) {
    extents[i] = formatv("{0}.extents[{1}]", name, i);
    strides[i] = formatv("{0}.strides[{1}] * (int64_t)sizeof({2})", name, i,
                         spell(parameter.type).type);
  }
  std::string call =
      isWithin && hasBounds(parameter)
          ? formatv("hc_call_set_array_within(call, {0}, &array, {1}.lower,\n"
                    "                                      axes, low, high)",
                    index, name)
                .str()
          : formatv("hc_call_set_array(call, {0}, &array)", index).str();
  out << formatv(
      R"(  if (!status) {{
    hc_array array = {{sizeof(hc_array), {0}, {1}, {2}, {3}, {4},
        {{{5}},
        {{{6}},
        {8}, {9}};
    status = {7};
  }
)",
      parameter.dimensions.empty() ? "(void *)" + name : name + ".data",
      spell(parameter.type).code, device, int{!parameter.written},
      parameter.dimensions.size(), join(drop_end(extents), ", "),
      join(drop_end(strides), ",\n         "), call, extents.back(),
      strides.back());
}

static void writeWrapper(const Module &module, const Entry &entry,
                         StringRef stem, bool isWithin, raw_ostream &out) {
  // The underscore keeps a parameter clear of keywords and macros.
  Scope scope;
  SmallVector<std::string> names, declarations;
  if (isWithin)
    declarations.push_back(
        "int32_t axes, const int64_t *low, const int64_t *high");
  for (const Parameter &parameter : entry.parameters) {
    names.push_back(scope.declare(parameter.name) + "_");
    declarations.push_back(
        parameter.isField
            ? formatv("{0}{1} /* {2}, {3} */", viewType(parameter, isWithin),
                      names.back(), describeField(parameter),
                      parameter.written ? "written" : "read")
                  .str()
            : (spell(parameter.type).type + " " + names.back()).str());
  }
  for (size_t i = 0; i < entry.results.size(); ++i) {
    names.push_back(scope.declare("result") + "_");
    declarations.push_back(
        (spell(resultType(entry, i)).type + " *" + names.back()).str());
  }

  out << formatv(R"(
static inline hc_status {0}_{1}({2}) {{
  hc_call *call = NULL;
  hc_status status = {0}_call(&call);
)",
                 stem, isWithin ? "within" : "run",
                 names.empty() ? "void"
                               : "\n    " + join(declarations, ",\n    "));
  StringRef device = deviceConstant(module);
  for (auto [index, parameter] : enumerate(entry.parameters))
    writeBinding(parameter, names[index], index, device, isWithin, out);
  out << "  if (!status)\n    status = hc_call_run(call);\n";
  for (size_t i = 0; i < entry.results.size(); ++i) {
    ElementType type = resultType(entry, i);
    size_t index = entry.parameters.size() + i;
    out << formatv(R"(  if (!status && {0}) {{
    {1} value = 0;
    status = hc_call_get_{2}(call, {3}, &value);
    *{0} = ({4})value;
  }
)",
                   names[index], isFloat(type) ? "double" : "int64_t",
                   isFloat(type) ? "float" : "int", index, spell(type).type);
  }
  out << "  return status;\n}\n";
}

static void writeDecompose(StringRef stem, ArrayRef<std::string> entries,
                           raw_ostream &out) {
  out << formatv(R"(
/* Gives a decomposition to this thread's call of each entry for many ranks. */
static inline hc_status {0}_decompose(const hc_decomposition *decomposition) {{
  hc_call *call = NULL;
  hc_status status = HC_OK;
)",
                 stem);
  for (const std::string &entry : entries)
    out << formatv(R"(  if (!status)
    status = {0}_call(&call);
  if (!status)
    status = hc_call_set_decomposition(call, decomposition);
)",
                   entry);
  out << "  return status;\n}\n";
}

std::string halocline::writeHeader(const Module &module, const Naming &naming) {
  std::string symbol = embeddedSymbol(module, naming);
  std::string header;
  raw_string_ostream out(header);
  out << formatv(R"(/* Generated by stencil-opt --emit=header.
 *
 * Link the output of --emit=object, and libhalocline_runtime. NAME_run runs an
 * entry on arrays in {1} memory; a result may be NULL. NAME_call gives the
 * call that NAME_run uses on this thread, to set its threads or its stream.
 * NAME_within runs it on the cells low <= i < high along the first `axes` of
 * x, y and z, in arrays whose halos may be wider than it needs.
 */

#ifndef {0}_H
#define {0}_H

#include <halocline.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C"
#endif
hc_embedded *{0}(void);
)",
                 symbol, module.target == Module::Target::Cpu ? "host" : "GPU");
  writeViewTypes(module, out);
  Scope scope;
  SmallVector<std::string> split;
  for (const Entry &entry : module.entries) {
    std::string stem = scope.declare(entry.name);
    out << formatv(R"(
static inline hc_status {0}_call(hc_call **call) {{
  return hc_embedded_call({1}(), {2}, call);
}
)",
                   stem, symbol, stringLiteral(entry.name));
    writeWrapper(module, entry, stem, /*isWithin=*/false, out);
    if (any_of(entry.parameters, hasBounds))
      writeWrapper(module, entry, stem, /*isWithin=*/true, out);
    if (entry.isSplit())
      split.push_back(stem);
  }
  if (!split.empty())
    writeDecompose(stemOf(module, naming), split, out);
  out << "\n#endif\n";
  return header;
}
