// Lowers the kernels that pack and unpack the messages of an exchange.

#include "Conversion/Fills/LowerFill.h"

#include "Conversion/Fills/RuleArithmetic.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::fills;
using namespace halocline::stencil;

/// The words of a row of the table, as halocline::MessagePiece lays them out.
enum Column : int64_t {
  kOperand,
  kIsFolded,
  kMessageOffset,
  kFieldOffset,
  kStrides,
  kCounts = kStrides + 3,
  kColumns = kCounts + 3,
};

namespace {
class TransferLowering {
public:
  explicit TransferLowering(KernelOp kernel)
      : kernel(kernel), function(kernel), builder(function.atEnd()) {}
  void lowerForCpu();
  void lowerForGpu();

private:
  Term term(Value value) { return {builder, value}; }
  Term number(int64_t constant) { return term(function.constant(constant)); }
  void readPiece(Term row);
  /// Runs `body` with a function that moves one cell of the piece's field.
  void withField(
      function_ref<void(function_ref<void(Term cell, Term offset)>)> body);

  KernelOp kernel;
  KernelFunction function;
  ImplicitLocOpBuilder builder;
  std::array<Term, kColumns> piece;
};
} // namespace

void TransferLowering::readPiece(Term row) {
  Value table = kernel.getBody()->getArgument(1);
  for (int64_t column = 0; column < kColumns; ++column)
    piece[column] = term(arith::IndexCastOp::create(
        builder, builder.getIndexType(),
        function.load(builder, table, row * kColumns + column)));
}

void TransferLowering::withField(
    function_ref<void(function_ref<void(Term, Term)>)> body) {
  Value bytes = function.address(kernel.getBody()->getArgument(0));
  for (TransferOp op : kernel.getOps<TransferOp>()) {
    auto field = cast<BlockArgument>(Value(op.getField()));
    (piece[kOperand] == number(field.getArgNumber())).then([&] {
      Value message =
          memref::ViewOp::create(builder, function.address(field).getType(),
                                 bytes, piece[kMessageOffset], ValueRange());
      body([&](Term cell, Term offset) {
        if (op.getUnpack())
          return function.store(builder, loadElement(builder, message, cell),
                                field, offset);
        Value value = function.load(builder, field, offset);
        if (Value sign = op.getSign()) {
          RuleArithmetic rules(field, function, builder, 1);
          value = (piece[kIsFolded] == number(0))
                      .choose(value, rules.toStored(rules.fold(value, sign)));
        }
        storeElement(builder, value, message, cell);
      });
    });
  }
}

void TransferLowering::lowerForCpu() {
  Geometry geometry;
  geometry.whole.set(0);
  function.setGeometry(geometry);
  Term zero = number(0), one = number(1);
  term(function.boxLow(1))
      .countTo(term(function.boxHigh(1)), one, [&](Term row) {
        readPiece(row);
        withField([&](auto move) {
          zero.countTo(piece[kCounts + 2], one, [&](Term k) {
            zero.countTo(piece[kCounts + 1], one, [&](Term j) {
              Term cell = (k * piece[kCounts + 1] + j) * piece[kCounts];
              Term offset = piece[kFieldOffset] + k * piece[kStrides + 2] +
                            j * piece[kStrides + 1];
              zero.countTo(piece[kCounts], one, [&](Term i) {
                move(cell + i, offset + i * piece[kStrides]);
              });
            });
          });
        });
      });
}

void TransferLowering::lowerForGpu() {
  constexpr int64_t kThreads = 256;
  Geometry geometry;
  geometry.tile = geometry.block = {kThreads, 1, 1};
  function.setGeometry(geometry);
  GpuNest nest = function.openGpuNest(builder);
  readPiece(term(function.boxLow(1)) + term(nest.block[1]));
  Term cell = term(function.boxLow(0)) + term(nest.block[0]) * kThreads +
              term(nest.thread[0]);
  (cell < piece[kCounts] * piece[kCounts + 1] * piece[kCounts + 2]).then([&] {
    Term row = cell / piece[kCounts], level = row / piece[kCounts + 1];
    Term offset = piece[kFieldOffset] +
                  (cell - row * piece[kCounts]) * piece[kStrides] +
                  (row - level * piece[kCounts + 1]) * piece[kStrides + 1] +
                  level * piece[kStrides + 2];
    withField([&](auto move) { move(cell, offset); });
  });
}

bool halocline::isTransferKernel(KernelOp kernel) {
  return !kernel.getOps<TransferOp>().empty();
}

LogicalResult halocline::lowerTransferKernel(KernelOp kernel, bool forGpu) {
  auto holds = [&](unsigned position, unsigned bits) {
    if (position >= kernel.getBody()->getNumArguments())
      return false;
    auto type =
        dyn_cast<FieldType>(kernel.getBody()->getArgument(position).getType());
    return type && type.getElementType().isInteger(bits);
  };
  if (!holds(0, 1) || !holds(1, 64) ||
      !llvm::all_of(kernel.getOps(),
                    llvm::IsaPred<TransferOp, arith::ConstantOp>))
    return kernel.emitOpError("must take a message buffer of i1 and a table of "
                              "i64, and hold only transfers");
  TransferLowering lowering(kernel);
  if (forGpu)
    lowering.lowerForGpu();
  else
    lowering.lowerForCpu();
  kernel.erase();
  return success();
}
