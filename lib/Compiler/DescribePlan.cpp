// Turns a plan's signature and operations into an Entry.
#include "Compiler/Describe.h"

#include "Compiler/Diagnostics.h"
#include "dialect/Control.h"
#include "dialect/Derive.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace halocline;
using halocline::stencil::FieldType;
using halocline::stencil::numberOf;

static ElementType elementTypeOf(Type type) {
  if (isa<FloatType>(type))
    return type.isF32() ? ElementType::F32 : ElementType::F64;
  if (type.isInteger(1))
    return ElementType::Bool;
  if (type.isInteger(8))
    return type.isUnsignedInteger() ? ElementType::U8 : ElementType::I8;
  if (type.isInteger(16))
    return ElementType::I16;
  return type.isInteger(32) ? ElementType::I32 : ElementType::I64;
}

static std::array<bool, kNumAxes> flagsOf(stencil::AxisSet axes) {
  return {axes[0], axes[1], axes[2]};
}

/// Whether no member of `launch` touches what another one writes, or reads
/// another's part of a batch.
static bool keepsToMember(stencil::LaunchOp launch) {
  for (auto [value, use] :
       llvm::zip_equal(launch.getArguments(),
                       launch.getUses().getAsRange<stencil::UseAttr>())) {
    auto field = dyn_cast<FieldType>(value.getType());
    StringAttr anywhere = use.getAnywhere();
    if (field && field.find(kBatchAxis)
            ? anywhere && stencil::axesIn(anywhere)[kBatchAxis]
            : use.getWrites())
      return false;
  }
  return true;
}

static ArrayDimension describeDimension(const stencil::Dimension &dimension) {
  static_assert(kDynamic == stencil::kUnknown);
  return {dimension.axis,
          dimension.extent,
          dimension.stride,
          dimension.halo[0],
          dimension.halo[1],
          static_cast<char>(dimension.at),
          static_cast<RuleKind>(dimension.rule[0]),
          static_cast<RuleKind>(dimension.rule[1])};
}

static std::optional<Expr::Op> floatArithmeticOf(Operation *op) {
  using Op = Expr::Op;
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op) &&
      op->getOperand(0).getType().isInteger(1) == isa<arith::UIToFPOp>(op))
    return Op::ToFloat;
  return TypeSwitch<Operation *, std::optional<Op>>(op)
      .Case([](arith::AddFOp) { return Op::FloatAdd; })
      .Case([](arith::SubFOp) { return Op::FloatSub; })
      .Case([](arith::MulFOp) { return Op::FloatMul; })
      .Case([](arith::DivFOp) { return Op::FloatDiv; })
      .Case([](math::SqrtOp) { return Op::FloatSqrt; })
      .Case<arith::ExtFOp, arith::TruncFOp>(
          [](auto) { return Op::FloatResize; })
      .Case([](arith::SelectOp) { return Op::Select; })
      .Default([](Operation *) { return std::nullopt; });
}

/// The node for an operation whose operands are those of the node, in order.
static std::optional<Expr::Op> arithmeticOf(Operation *op) {
  using Op = Expr::Op;
  if (op->getNumResults() != 1)
    return std::nullopt;
  if (op->getResult(0).getType().isInteger(1)) {
    if (isa<arith::AndIOp>(op))
      return Op::And;
    if (isa<arith::OrIOp>(op))
      return Op::Or;
    return isa<arith::SelectOp>(op) ? std::optional(Op::Select) : std::nullopt;
  }
  if (isa<FloatType>(op->getResult(0).getType()))
    return floatArithmeticOf(op);
  if (!op->getResult(0).getType().isInteger(64))
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<Op>>(op)
      .Case([](arith::AddIOp) { return Op::Add; })
      .Case([](arith::SubIOp) { return Op::Sub; })
      .Case([](arith::MulIOp) { return Op::Mul; })
      .Case([](arith::FloorDivSIOp) { return Op::FloorDiv; })
      .Case([](arith::MinSIOp) { return Op::Min; })
      .Case([](arith::MaxSIOp) { return Op::Max; })
      .Case([](arith::SelectOp) { return Op::Select; })
      .Default([](Operation *) { return std::nullopt; });
}

namespace {

/// Visits a plan once, in order. A helper that meets something which no plan
/// may hold reports it and returns a dummy, and the visit then stops.
class PlanReader {
public:
  PlanReader(func::FuncOp plan, const llvm::StringMap<int32_t> &kernels)
      : plan(plan), kernels(kernels) {}

  FailureOr<Entry> read() {
    entry.name = stencil::entryNameOf(plan);
    entry.source = describeLocation(plan.getLoc());
    current = plan;
    if (!plan.getBody().hasOneBlock())
      return plan.emitError() << "a plan needs a body of one block";
    for (BlockArgument argument : plan.getArguments())
      if (stencil::isLocal(argument))
        readLocal(argument);
      else
        readParameter(argument);
    entry.split = flagsOf(stencil::splitAxes(plan));
    entry.allowsHoles = stencil::hasHoles(plan);
    entry.steps = readBlock(plan.front());
    if (refused)
      return failure();
    return std::move(entry);
  }

private:
  void refuse(const Twine &reason) {
    if (!std::exchange(refused, true))
      current->emitOpError(reason);
  }

  void readLocal(BlockArgument argument) {
    Value model = stencil::modelOf(argument);
    auto type = dyn_cast<FieldType>(argument.getType());
    if (!type || stencil::isLocal(model) || !buffers.contains(model))
      return refuse("takes a local field that has no model");
    buffers[argument] = numberOf(argument);
    Scratch scratch;
    scratch.type = elementTypeOf(type.getStoredType());
    scratch.model = numberOf(model);
    scratch.whole = entry.parameters[scratch.model].whole;
    scratch.hasModelStrides = type == model.getType();
    for (int axis : type.getOrder()) {
      auto [low, high] = type.find(axis)->halo;
      ExprId end = node(Expr::Op::Extent, scratch.model, axis);
      scratch.axes.push_back(axis);
      scratch.ranges.push_back(
          {constant(-low),
           high ? node(Expr::Op::Add, end, constant(high)) : end});
    }
    entry.scratch.push_back(std::move(scratch));
  }

  void readParameter(BlockArgument argument) {
    if (!entry.scratch.empty())
      return refuse("takes an argument after a local field");
    int index = numberOf(argument);
    Parameter &parameter = entry.parameters.emplace_back();
    parameter.name = stencil::nameOf(argument);
    auto field = dyn_cast<FieldType>(argument.getType());
    Type element = field ? field.getElementType() : argument.getType();
    if (!stencil::isElementType(element))
      return refuse("takes an argument that is neither a field nor a number");
    parameter.type = elementTypeOf(field ? field.getStoredType() : element);
    if (!field)
      return;
    buffers[argument] = index;
    parameter.isField = true;
    parameter.whole = bool(plan.getArgAttr(index, stencil::kWholeAttr));
    for (const stencil::Dimension &dimension : field.getDimensions())
      parameter.dimensions.push_back(describeDimension(dimension));
    if (!field.getLayout().empty())
      parameter.layoutGroup =
          layouts.try_emplace(field.getLayout(), layouts.size()).first->second;
    if (auto same =
            plan.getArgAttrOfType<IntegerAttr>(index, stencil::kSameAsAttr))
      parameter.sameAs =
          static_cast<int32_t>(same.getValue().getLimitedValue());
  }

  /// Equal nodes are shared, so the runtime evaluates each once.
  ExprId node(Expr::Op op, int32_t a = 0, int32_t b = 0, int32_t c = 0,
              int64_t value = 0) {
    auto [place, isNew] = nodes.try_emplace({op, a, b, c, value},
                                            static_cast<ExprId>(nodes.size()));
    if (isNew)
      entry.exprs.push_back({op, a, b, c, value});
    return place->second;
  }

  ExprId constant(int64_t value) {
    return node(Expr::Op::Constant, 0, 0, 0, value);
  }

  bool isParameter(Value value) {
    return isa<BlockArgument>(value) && value.getParentBlock() == &plan.front();
  }

  ExprId floatConstant(FloatAttr number) {
    return constant(static_cast<int64_t>(
        number.getValue().bitcastToAPInt().getZExtValue()));
  }

  /// A node of one of the kinds that give a float.
  ExprId floatNode(Expr::Op op, Type type, ExprId a, ExprId b) {
    return node(op, a, b, 0, static_cast<int64_t>(elementTypeOf(type)));
  }

  ExprId exprOf(Value value) {
    if (auto known = exprs.find(value); known != exprs.end())
      return known->second;
    if (isParameter(value) && value.getType().isIntOrFloat())
      return node(Expr::Op::Argument, numberOf(value));
    refuse("uses a number that a plan cannot compute");
    return 0;
  }

  BufferId buffer(Value field) {
    if (auto known = buffers.find(field); known != buffers.end())
      return known->second;
    refuse("uses a field that is neither an argument nor scratch");
    return 0;
  }

  int32_t kernel(StringRef name) {
    if (!kernels.contains(name))
      refuse("names no kernel of the module @kernels");
    return kernels.lookup(name);
  }

  BufferId writtenBuffer(Value field) {
    if (isParameter(field) && !stencil::isLocal(field))
      entry.parameters[numberOf(field)].written = true;
    return buffer(field);
  }

  ExprId comparison(arith::CmpIOp op) {
    using Predicate = arith::CmpIPredicate;
    ExprId left = exprOf(op.getLhs()), right = exprOf(op.getRhs());
    switch (op.getPredicate()) {
    case Predicate::slt:
      return node(Expr::Op::Less, left, right);
    case Predicate::sle:
      return node(Expr::Op::LessEqual, left, right);
    case Predicate::sgt:
      return node(Expr::Op::Less, right, left);
    case Predicate::sge:
      return node(Expr::Op::LessEqual, right, left);
    case Predicate::eq:
      return node(Expr::Op::Equal, left, right);
    case Predicate::ne:
      return node(Expr::Op::Equal, node(Expr::Op::Equal, left, right),
                  constant(0));
    default:
      refuse("compares without sign, which a plan cannot");
      return 0;
    }
  }

  ExprId extent(stencil::ExtentOp op) {
    int axis = static_cast<int>(op.getAxis());
    if (!isParameter(op.getField()))
      refuse("needs an argument of the plan");
    int64_t fixed = op.getField().getType().find(axis)->extent;
    return fixed == stencil::kUnknown
               ? node(Expr::Op::Extent, buffer(stencil::modelOf(op.getField())),
                      axis)
               : constant(fixed);
  }

  ExprId depthOf(stencil::DepthOp op) {
    Trade trade{exprOf(op.getPasses()),      exprOf(op.getPassBytes()),
                exprOf(op.getCopiedBytes()), exprOf(op.getRenewedBytes()),
                exprOf(op.getKeptBytes()),   op.getExchangesAttr().getInt()};
    llvm::copy(op.getLayers(), trade.layers.begin());
    llvm::copy(op.getGrowth(), trade.growth.begin());
    entry.trades.push_back(trade);
    return node(Expr::Op::Depth, static_cast<int32_t>(entry.trades.size()) - 1);
  }

  /// The value of `op`, if it is part of a plan's arithmetic.
  std::optional<ExprId> evaluate(Operation *op) {
    if (std::optional<Expr::Op> kind = arithmeticOf(op)) {
      std::array<ExprId, 3> operands = {};
      for (auto [id, operand] : llvm::zip(operands, op->getOperands()))
        id = exprOf(operand);
      if (*kind > Expr::Op::Select)
        return floatNode(*kind, op->getResult(0).getType(), operands[0],
                         operands[1]);
      return node(*kind, operands[0], operands[1], operands[2]);
    }
    if (auto negation = dyn_cast<arith::NegFOp>(op))
      return floatNode(Expr::Op::FloatMul, negation.getType(),
                       exprOf(negation.getOperand()),
                       floatConstant(FloatAttr::get(negation.getType(), -1)));
    if (FloatAttr real; matchPattern(op, m_Constant(&real)) &&
                        stencil::isElementType(real.getType()))
      return floatConstant(real);
    if (auto compare = dyn_cast<arith::CmpIOp>(op))
      return comparison(compare);
    if (auto size = dyn_cast<stencil::ExtentOp>(op))
      return extent(size);
    if (auto choice = dyn_cast<stencil::DepthOp>(op))
      return depthOf(choice);
    if (isa<arith::ExtSIOp, arith::ExtUIOp>(op)) {
      // A truth value is 0 or 1 already, and an integer is sign-extended.
      bool isTruth = op->getOperand(0).getType().isInteger(1);
      if (isTruth == isa<arith::ExtUIOp>(op))
        return exprOf(op->getOperand(0));
    }
    IntegerAttr number;
    if (matchPattern(op, m_Constant(&number)) &&
        stencil::isElementType(number.getType()))
      return constant(number.getType().isInteger(1)
                          ? !number.getValue().isZero()
                          : number.getInt());
    return std::nullopt;
  }

  void readScratch(stencil::ScratchOp op) {
    buffers[op] =
        static_cast<BufferId>(entry.parameters.size() + entry.scratch.size());
    Scratch &scratch = entry.scratch.emplace_back();
    scratch.type = elementTypeOf(op.getType().getStoredType());
    scratch.whole = op->hasAttr(stencil::kWholeAttr);
    for (auto [i, dimension] : llvm::enumerate(op.getType().getDimensions())) {
      scratch.axes.push_back(dimension.axis);
      scratch.ranges.push_back(
          {exprOf(op.getBounds()[2 * i]), exprOf(op.getBounds()[2 * i + 1])});
    }
  }

  Operand readOperand(Value value, stencil::UseAttr use) {
    Operand operand;
    if (!isa<FieldType>(value.getType())) {
      bool isNumber = isParameter(value);
      operand.kind = isNumber ? Operand::Kind::Number : Operand::Kind::Computed;
      operand.index = isNumber ? numberOf(value) : exprOf(value);
      return operand;
    }
    operand.reads = use.getReads();
    operand.writes = use.getWrites();
    operand.index = operand.writes ? writtenBuffer(value) : buffer(value);
    auto copyReach = [](DenseI64ArrayAttr from, auto &to) {
      if (from)
        llvm::copy(from.asArrayRef().take_front(kNumAxes), to.begin());
    };
    copyReach(use.getLow(), operand.reachLow);
    copyReach(use.getHigh(), operand.reachHigh);
    if (StringAttr axes = use.getAnywhere())
      operand.anywhere = flagsOf(stencil::axesIn(axes));
    // One margin for all scratch keeps equal buffers' strides equal.
    for (int axis : stencil::kSpaceAxes)
      if (entry.split[axis] && !isParameter(value))
        entry.scratchMargin[axis] =
            std::max({entry.scratchMargin[axis], -operand.reachLow[axis],
                      operand.reachHigh[axis]});
    return operand;
  }

  Launch readLaunch(stencil::LaunchOp op) {
    Launch launch;
    launch.kernel = kernel(op.getKernel());
    for (int axis : stencil::kSpaceAxes)
      launch.box[axis] = {exprOf(op.getBox()[2 * axis]),
                          exprOf(op.getBox()[2 * axis + 1])};
    for (auto [value, use] : llvm::zip_equal(
             op.getArguments(), op.getUses().getAsRange<stencil::UseAttr>()))
      launch.operands.push_back(readOperand(value, use));
    if (op.getBox().size() == 2 * stencil::kAxes.size()) {
      ValueRange members = op.getBox().take_back(2);
      launch.members = {exprOf(members[0]), exprOf(members[1])};
      launch.keepsToMember = keepsToMember(op);
    }
    return launch;
  }

  void readParts(stencil::ExchangeStartOp op, ExchangeStart &exchange) {
    ArrayRef<int64_t> margins = op.getMargins().value_or(ArrayRef<int64_t>());
    ArrayRef<bool> mirrored = op.getMirrored().value_or(ArrayRef<bool>());
    OperandRange cells = op.getCells();
    if (margins.size() % 4 != 0 || mirrored.size() != op.getWindows().size() ||
        cells.size() != 4 * mirrored.size())
      return refuse("needs four margins for each field, and four bounds and a "
                    "side of the fold for each window");
    for (; !margins.empty(); margins = margins.drop_front(4))
      exchange.margins.push_back(
          {{margins[0], margins[2]}, {margins[1], margins[3]}});
    for (auto [field, isMirrored] : llvm::zip(op.getWindows(), mirrored)) {
      exchange.kind = exchange.filled ? ExchangeStart::Kind::Local
                                      : ExchangeStart::Kind::Gather;
      exchange.windows.push_back({buffer(field),
                                  isMirrored,
                                  {exprOf(cells[0]), exprOf(cells[1])},
                                  {exprOf(cells[2]), exprOf(cells[3])}});
      cells = cells.drop_front(4);
    }
  }

  ExchangeStart readExchange(stencil::ExchangeStartOp op) {
    auto reads = stencil::UseAttr::get(op.getContext(), 1, 0, {}, {}, {});
    Launch launch;
    launch.box.fill({constant(0), constant(0)});
    for (int32_t part : {ExchangeStart::kMessages, ExchangeStart::kPieces})
      launch.operands.push_back({Operand::Kind::Exchange, part});
    for (Value value : op.getOperands().drop_back(op.getWindows().size() +
                                                  op.getCells().size()))
      launch.operands.push_back(readOperand(value, reads));
    ExchangeStart exchange{launch, launch,
                           static_cast<int32_t>(op.getFilled().size()),
                           static_cast<int32_t>(op.getCopied().size())};
    exchange.pack.kernel = kernel(op.getPack());
    exchange.unpack.kernel = kernel(op.getUnpack());
    using Transposed = ExchangeStart::Transposed;
    using stencil::FillPasses;
    if (op.getTransposed() == FillPasses::PeriodicX)
      exchange.transposed = Transposed::PeriodicX;
    else if (op.getTransposed() == FillPasses::PeriodicY)
      exchange.transposed = Transposed::PeriodicY;
    else if (op.getTransposed() == FillPasses::Fold)
      exchange.transposed = Transposed::Fold;
    else if (op.getTransposed() != FillPasses::None)
      refuse("can transpose only one of periodic_x, periodic_y and fold");
    for (int32_t i = 0; i < exchange.filled + exchange.copied; ++i) {
      exchange.pack.operands[ExchangeStart::kFirstField + i].writes =
          exchange.transposed != Transposed::None;
      exchange.unpack.operands[ExchangeStart::kFirstField + i].writes = true;
      writtenBuffer(op.getOperand(i));
    }
    readParts(op, exchange);
    return exchange;
  }

  Combine readCombine(stencil::CombineOp op) {
    return {buffer(op.getField()), op.getKind() == stencil::Reduction::Sum,
            flagsOf(stencil::axesIn(op.getOver()))};
  }

  Require readRequire(stencil::RequireOp op) {
    Require require;
    require.condition = exprOf(op.getCondition());
    for (StringRef piece : op.getText().getAsValueRange<StringAttr>())
      require.text.push_back(piece.str());
    require.text.front().insert(0, messagePrefix(op.getLoc()));
    for (Value value : op.getValues())
      require.values.push_back(exprOf(value));
    return require;
  }

  /// A range for every axis, from `bounds` for those that `field` has.
  std::vector<ExprRange> readBox(FieldType field, ValueRange bounds) {
    std::vector<ExprRange> box;
    if (bounds.size() != 2 * field.getDimensions().size()) {
      refuse("needs two bounds for each of its field's axes");
      return box;
    }
    for (int axis : stencil::kAxes) {
      if (!field.find(axis)) {
        box.push_back({constant(0), constant(1)});
        continue;
      }
      box.push_back({exprOf(bounds[0]), exprOf(bounds[1])});
      bounds = bounds.drop_front(2);
    }
    return box;
  }

  Inspect readInspect(stencil::InspectOp op) {
    return {buffer(op.getField()),
            readBox(op.getField().getType(), op.getBox()),
            messagePrefix(op.getLoc()), stencil::nameOf(op.getField())};
  }

  Record readRecord(stencil::RecordOp op) {
    Record record;
    record.tape = static_cast<int64_t>(op.getTape());
    record.needed = static_cast<int32_t>(op.getNeeded());
    record.afterFills = op->hasAttr(stencil::kAfterFillsAttr);
    record.keepsValues = op->hasAttr(stencil::kKeepsValuesAttr);
    for (Value field : op.getState())
      record.state.push_back(buffer(field));
    for (BlockArgument argument : plan.getArguments())
      if (plan.getArgAttr(argument.getArgNumber(), stencil::kMemoryAttr))
        record.memory = exprOf(argument);
    return record;
  }

  template <typename Op>
  Notice readNotice(Op op) {
    Notice notice;
    notice.condition = buffer(op.getCondition());
    for (Attribute piece : op.getTextAttr())
      notice.text.push_back(cast<StringAttr>(piece).str());
    notice.text.front().insert(0, messagePrefix(op.getLoc()));
    for (Value value : op.getValues())
      notice.values.push_back(buffer(value));
    return notice;
  }

  Loop readLoop(scf::ForOp op) {
    if (!matchPattern(op.getLowerBound(), m_Zero()) ||
        !matchPattern(op.getStep(), m_One()) || op.getNumResults() != 0)
      refuse("must count from 0 in steps of 1, and carry nothing");
    Loop loop;
    loop.count = exprOf(op.getUpperBound());
    exprs[op.getInductionVar()] = node(Expr::Op::Counter, depth++);
    loop.body = readBlock(*op.getBody());
    --depth;
    return loop;
  }

  void readResults(func::ReturnOp op) {
    for (Value value : op.getOperands()) {
      auto result = value.getDefiningOp<stencil::ResultOp>();
      if (!result)
        return refuse("must return values of stencil.result");
      entry.results.push_back(buffer(result.getField()));
    }
  }

  std::vector<Step> readBlock(Block &block) {
    std::vector<Step> steps;
    for (Operation &op : block) {
      if (refused)
        break;
      current = &op;
      if (std::optional<ExprId> value = evaluate(&op)) {
        exprs[op.getResult(0)] = *value;
        continue;
      }
      TypeSwitch<Operation *>(&op)
          .Case([&](stencil::ScratchOp op) { readScratch(op); })
          .Case(
              [&](stencil::LaunchOp op) { steps.push_back({readLaunch(op)}); })
          .Case([&](stencil::RequireOp op) {
            steps.push_back({readRequire(op)});
          })
          .Case([&](stencil::ClearOp op) {
            steps.push_back({Clear{buffer(op.getField())}});
          })
          .Case([&](stencil::SwapOp op) {
            if (op.getFirst() != op.getSecond())
              steps.push_back({Swap{writtenBuffer(op.getFirst()),
                                    writtenBuffer(op.getSecond())}});
          })
          .Case([&](stencil::ShareOp op) {
            auto axis = static_cast<int32_t>(op.getAxis());
            exprs[op.getLow()] = node(Expr::Op::ShareLow, axis);
            exprs[op.getHigh()] = node(Expr::Op::ShareEnd, axis);
          })
          .Case([&](stencil::ExchangeStartOp op) {
            steps.push_back({readExchange(op)});
          })
          .Case([&](stencil::ExchangeWaitOp) {
            steps.push_back({ExchangeWait{}});
          })
          .Case([&](stencil::CombineOp op) {
            steps.push_back({readCombine(op)});
          })
          .Case([&](stencil::BreakIfOp op) {
            steps.push_back(stencil::isFatal(op)
                                ? Step{Fail{readNotice(op)}}
                                : Step{Break{buffer(op.getCondition())}});
          })
          .Case([&](stencil::InspectOp op) {
            steps.push_back({readInspect(op)});
          })
          .Case([&](stencil::WarnIfOp op) {
            steps.push_back({Warn{readNotice(op)}});
          })
          // What a loop is for holds from the start of each pass.
          .Case([&](stencil::RecordOp op) {
            steps.insert(steps.begin(), {readRecord(op)});
          })
          .Case([&](stencil::RewindOp op) {
            steps.insert(steps.begin(),
                         {Rewind{static_cast<int64_t>(op.getTape())}});
          })
          .Case([&](stencil::ReplayOp op) {
            steps.insert(steps.begin(),
                         {Replay{static_cast<int64_t>(op.getTape())}});
          })
          .Case([&](stencil::DiscardOp op) {
            steps.push_back(
                {Discard{buffer(op.getField()),
                         readBox(op.getField().getType(), op.getBox())}});
          })
          .Case([&](scf::ForOp op) { steps.push_back({readLoop(op)}); })
          .Case([&](func::ReturnOp op) { readResults(op); })
          .Case<stencil::ResultOp, scf::YieldOp, arith::ConstantOp>([](auto) {})
          .Default([&](Operation *) { refuse("cannot stand in a plan"); });
    }
    return steps;
  }

  func::FuncOp plan;
  const llvm::StringMap<int32_t> &kernels;
  Entry entry;
  Operation *current = nullptr;
  bool refused = false;
  int32_t depth = 0;
  DenseMap<Value, ExprId> exprs;
  DenseMap<Value, BufferId> buffers;
  llvm::StringMap<int32_t> layouts;
  std::map<std::tuple<Expr::Op, int32_t, int32_t, int32_t, int64_t>, ExprId>
      nodes;
};

} // namespace

FailureOr<Entry>
halocline::describePlan(func::FuncOp plan,
                        const llvm::StringMap<int32_t> &kernels) {
  return PlanReader(plan, kernels).read();
}
