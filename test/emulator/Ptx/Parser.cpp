// Turns PTX text into a program.

#include "Ptx/Parser.h"

#include "Failure.h"
#include "Instructions/Decode.h"
#include "Ptx/Lexer.h"
#include "Ptx/Reconvergence.h"

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

namespace halocline::emulator {
namespace {

constexpr std::uint64_t maxParameterBytes = 4096;
constexpr std::uint64_t maxVariableBytes = 1 << variableShift;

template <class T>
using Names = std::unordered_map<std::string_view, T>;

struct Declaration {
  std::string_view name;
  std::uint64_t alignment = 0, elementBytes = 0, size = 0;
};

/// The names of one kernel.
struct Scope {
  /// A count for `%r<count>`, or 0 for a single register.
  Names<std::uint64_t> declaredRegisters;
  Names<Slot> registers;
  Names<Parameter> parameters;
  Names<Variable> variables;
  Names<std::uint64_t> variableAddresses;
  Names<std::uint32_t> labels;
  Names<std::vector<std::string_view>> branchTables;
  Names<std::uint32_t> opcodes;
  /// The label that each entry of `Kernel::targets` stands for.
  std::vector<std::string_view> labelsUsed;
};

class Parser {
public:
  Parser(std::string_view text, const PlaceVariable &place)
      : lexer(text), place(place) {}

  Program parseModule() {
    try {
      parseHeader();
      while (!lexer.peek().empty())
        parseTopLevel();
    } catch (const Failure &failure) {
      fail(failure.status, "line ", lexer.line(), ": ", failure.what());
    }
    return std::move(program);
  }

private:
  void parseHeader() {
    lexer.expect(".version");
    std::string version(lexer.next());
    char *dot = nullptr;
    program.version = 10 * std::strtoul(version.c_str(), &dot, 10);
    program.version += *dot ? std::strtoul(dot + 1, nullptr, 10) : 0;
    lexer.expect(".target");
    std::string target(lexer.next());
    if (target.rfind("sm_", 0) != 0)
      fail(Status::InvalidPtx, "unknown target '", target, "'");
    program.target = std::strtoul(target.c_str() + 3, nullptr, 10);
    lexer.expect(".address_size");
    lexer.expect("64");
  }

  void parseTopLevel() {
    std::string_view word = lexer.next();
    if (word == ".visible" || word == ".weak" || word == ".extern")
      word = lexer.next();
    if (word == ".entry")
      parseKernel();
    else if (word == ".global" || word == ".const")
      parseTable(word == ".global" ? Space::Global : Space::Constant);
    else if (word == ".shared")
      parseVariable(Space::Shared, sharedVariables);
    else if (word == ".file")
      lexer.skipLine();
    else if (word == ".pragma")
      parsePragma();
    else
      fail(Status::InvalidPtx, "unknown directive '", word, "'");
  }

  void parsePragma() {
    do
      lexer.next();
    while (lexer.accept(","));
    lexer.expect(";");
  }

  Declaration parseDeclaration() {
    Declaration result;
    bool pointer = false;
    std::string_view word;
    while ((word = lexer.next())[0] == '.') {
      if (word == ".align") {
        // After `.ptr` the alignment is the pointee's.
        std::uint64_t alignment = lexer.number();
        result.alignment = pointer ? result.alignment : alignment;
      } else if (word == ".ptr" || (pointer && word == ".global")) {
        pointer = true;
      } else if (std::optional<Type> type = parseType(word.substr(1))) {
        result.elementBytes = type->bits / 8;
      } else {
        fail(Status::InvalidPtx, "unknown attribute '", word, "'");
      }
    }
    result.name = word;
    if (result.elementBytes == 0)
      fail(Status::InvalidPtx, "'", word, "' needs a type");
    result.alignment = std::max(result.alignment, result.elementBytes);
    result.size = result.elementBytes;
    while (lexer.accept("[")) {
      std::uint64_t count = lexer.peek() == "]" ? 0 : lexer.number();
      result.size *= std::min(count, maxVariableBytes);
      if (result.size >= maxVariableBytes)
        fail(Status::InvalidPtx, "'", word, "' is too large");
      lexer.expect("]");
    }
    return result;
  }

  void parseTable(Space space) {
    Declaration table = parseDeclaration();
    std::vector<std::uint8_t> bytes;
    if (lexer.accept("=")) {
      bool braced = lexer.accept("{");
      do {
        std::uint64_t value = lexer.number();
        for (unsigned byte = 0; byte < table.elementBytes; ++byte)
          bytes.push_back(value >> (8 * byte));
      } while (lexer.accept(","));
      if (braced)
        lexer.expect("}");
    }
    if (bytes.size() > table.size || table.size == 0)
      fail(Status::InvalidPtx, "'", table.name, "' has the wrong size");
    lexer.expect(";");
    bytes.resize(table.size);
    tables[table.name] = place(table.name, space, bytes);
  }

  void parseVariable(Space space, Names<Variable> &into) {
    Declaration variable = parseDeclaration();
    lexer.expect(";");
    into[variable.name] = {std::string(variable.name), space, variable.size};
  }

  void parseKernel() {
    kernel = Kernel();
    scope = Scope();
    scope.variables = sharedVariables;
    kernel.name = lexer.next();
    parseParameters();
    while (!lexer.accept("{"))
      parseKernelDirective();
    for (unsigned depth = 1; depth != 0;) {
      if (lexer.accept("{"))
        ++depth;
      else if (lexer.accept("}"))
        --depth;
      else
        parseBodyLine();
    }
    addInstruction("ret", {}, Instruction());
    resolveLabels();
    rankBlocks(kernel);
    if (kernel.bytesIn(Space::Shared) > maxSharedBytes)
      fail(Status::InvalidPtx, "'", kernel.name, "' has ",
           kernel.bytesIn(Space::Shared),
           " bytes of static shared memory; the limit is ", maxSharedBytes);
    program.kernels.push_back(std::move(kernel));
  }

  void parseParameters() {
    lexer.expect("(");
    std::uint64_t &bytes = kernel.parameterBytes;
    while (!lexer.accept(")")) {
      if (!kernel.parameters.empty())
        lexer.expect(",");
      lexer.expect(".param");
      Declaration parameter = parseDeclaration();
      bytes += (0 - bytes) & (parameter.alignment - 1);
      kernel.parameters.push_back({bytes, parameter.size});
      scope.parameters[parameter.name] = kernel.parameters.back();
      bytes += parameter.size;
    }
    if (bytes > maxParameterBytes)
      fail(Status::InvalidPtx, "'", kernel.name, "' has ", bytes,
           " bytes of parameters; the limit is ", maxParameterBytes);
  }

  void parseKernelDirective() {
    std::string_view word = lexer.next();
    if (word == ".maxntid" || word == ".reqntid") {
      Dim3 size = {1, 1, 1};
      unsigned axis = 0;
      do
        size[axis++] = lexer.number();
      while (axis < 3 && lexer.accept(","));
      kernel.maxThreads = std::min(kernel.maxThreads,
                                   std::uint64_t{size[0]} * size[1] * size[2]);
      if (word == ".reqntid")
        kernel.requiredBlock = size;
    } else if (word == ".minnctapersm" || word == ".maxnreg") {
      lexer.number();
    } else if (word == ".pragma") {
      parsePragma();
    } else {
      fail(Status::InvalidPtx, "unknown directive '", word, "'");
    }
  }

  void parseBodyLine() {
    std::string_view word = lexer.next();
    if (word == ".reg")
      parseRegisters();
    else if (word == ".shared" || word == ".local")
      parseVariable(word == ".shared" ? Space::Shared : Space::Local,
                    scope.variables);
    else if (word == ".pragma")
      parsePragma();
    else if (word == ".loc")
      lexer.skipLine();
    else if (lexer.accept(":"))
      parseLabel(word);
    else
      parseInstruction(word);
  }

  void parseRegisters() {
    std::string_view type = lexer.next();
    if (!parseType(type.substr(1)))
      fail(Status::InvalidPtx, "unknown register type '", type, "'");
    do {
      std::uint64_t &count = scope.declaredRegisters[lexer.next()];
      if (lexer.accept("<")) {
        count = lexer.number();
        lexer.expect(">");
      }
    } while (lexer.accept(","));
    lexer.expect(";");
  }

  void parseLabel(std::string_view name) {
    if (!scope.labels.emplace(name, kernel.code.size()).second)
      fail(Status::InvalidPtx, "label '", name, "' is defined twice");
    if (!lexer.accept(".branchtargets"))
      return;
    do
      scope.branchTables[name].push_back(lexer.next());
    while (lexer.accept(","));
    lexer.expect(";");
  }

  void resolveLabels() {
    for (std::string_view used : scope.labelsUsed) {
      auto table = scope.branchTables.find(used);
      auto &targets = kernel.targets.emplace_back();
      for (std::string_view name : table == scope.branchTables.end()
                                       ? std::vector{used}
                                       : table->second) {
        auto label = scope.labels.find(name);
        if (label == scope.labels.end())
          fail(Status::InvalidPtx, "unknown label '", name, "'");
        targets.push_back(label->second);
      }
    }
  }

  void parseInstruction(std::string_view opcode) {
    Instruction guarded;
    if (opcode == "@") {
      guarded.guardNegated = lexer.accept("!");
      guarded.guard = parseValue().slots[0];
      opcode = lexer.next();
    }
    std::vector<Operand> operands;
    while (!lexer.accept(";")) {
      if (!operands.empty())
        lexer.expect(",");
      std::string_view name = opcode.substr(0, opcode.find('.'));
      if (name == "bra" || (name == "brx" && !operands.empty())) {
        operands.push_back({Operand::Kind::Label, {}, scope.labelsUsed.size()});
        scope.labelsUsed.push_back(lexer.next());
      } else {
        operands.push_back(parseOperand());
      }
    }
    addInstruction(opcode, std::move(operands), guarded);
  }

  void addInstruction(std::string_view opcode, std::vector<Operand> operands,
                      const Instruction &guarded) {
    Statement statement(kernel, opcode);
    statement.operands = std::move(operands);
    statement.instruction = guarded;
    decode(statement);
    auto [known, isNew] = scope.opcodes.emplace(opcode, kernel.opcodes.size());
    if (isNew)
      kernel.opcodes.emplace_back(opcode);
    statement.instruction.opcode = known->second;
    statement.instruction.line = lexer.line();
    kernel.code.push_back(statement.instruction);
  }

  Operand parseOperand() {
    if (lexer.accept("["))
      return parseAddress();
    bool braced = lexer.accept("{");
    Operand operand = parseValue();
    while (lexer.accept(braced ? "," : "|")) {
      operand.kind = Operand::Kind::List;
      operand.slots.push_back(parseValue().slots[0]);
    }
    if (braced)
      lexer.expect("}");
    return operand;
  }

  Operand parseAddress() {
    auto parameter = scope.parameters.find(lexer.peek());
    Operand address = {Operand::Kind::Parameter, {}};
    if (parameter == scope.parameters.end())
      address = {Operand::Kind::Address, parseValue().slots};
    else
      lexer.next();
    if (lexer.accept("+"))
      address.offset = lexer.number();
    lexer.expect("]");
    if (parameter != scope.parameters.end()) {
      std::uint64_t size = parameter->second.size;
      address.room = size - std::min(size, address.offset);
      address.offset += parameter->second.offset;
    }
    return address;
  }

  Operand constant(std::uint64_t value) {
    return {Operand::Kind::Constant, {constantSlot(kernel, value)}};
  }

  Operand parseValue() {
    if (lexer.atNumber())
      return constant(lexer.number());
    std::string_view name = lexer.next();
    if (auto known = scope.registers.find(name); known != scope.registers.end())
      return {Operand::Kind::Register, {known->second}};
    if (isDeclaredRegister(name))
      return {Operand::Kind::Register,
              {scope.registers[name] = kernel.slotCount++}};
    if (name == "_")
      return {Operand::Kind::Register, {Sink}};
    if (auto parameter = scope.parameters.find(name);
        parameter != scope.parameters.end())
      return constant(parameter->second.offset);
    if (name == "WARP_SZ")
      return constant(warpSize);
    if (Slot special = specialSlot(name); special != noSlot)
      return {Operand::Kind::Constant, {special}};
    if (auto found = scope.variables.find(name);
        found != scope.variables.end()) {
      // A kernel has only the variables that it names.
      std::uint64_t &address = scope.variableAddresses[name];
      if (address == 0) {
        kernel.variables.push_back(found->second);
        address = kernel.variables.size() << variableShift;
      }
      return constant(address);
    }
    if (auto table = tables.find(name); table != tables.end())
      return constant(table->second);
    fail(Status::InvalidPtx, "unknown name '", name, "'");
  }

  bool isDeclaredRegister(std::string_view name) const {
    const auto &declared = scope.declaredRegisters;
    if (auto single = declared.find(name); single != declared.end())
      return single->second == 0;
    std::size_t digits = name.find_last_not_of("0123456789") + 1;
    auto range = declared.find(name.substr(0, digits));
    return range != declared.end() &&
           Lexer(name.substr(digits)).number() < range->second;
  }

  static Slot specialSlot(std::string_view name) {
    constexpr std::array<std::string_view, Carry> names = {
        "%tid.x",    "%tid.y",    "%tid.z",   "%ntid.x",  "%ntid.y",
        "%ntid.z",   "%ctaid.x",  "%ctaid.y", "%ctaid.z", "%nctaid.x",
        "%nctaid.y", "%nctaid.z", "%laneid",  "%warpid"};
    const auto *found = std::find(names.begin(), names.end(), name);
    return found == names.end() ? noSlot : found - names.begin();
  }

  Lexer lexer;
  const PlaceVariable &place;
  Program program;
  Names<std::uint64_t> tables;
  Names<Variable> sharedVariables;
  Kernel kernel;
  Scope scope;
};

} // namespace

Program parsePtx(std::string_view text, const PlaceVariable &place) {
  return Parser(text, place).parseModule();
}

} // namespace halocline::emulator
