// Chooses, fills and reads the tiles of a GPU block.

#include "Conversion/Loops/GpuTiles.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

static SmallVector<Type> elementsOf(const Source &source) {
  return llvm::map_to_vector(source.op->getResultTypes(), [](Type type) {
    auto temp = dyn_cast<TempType>(type);
    return temp ? temp.getElementType() : type;
  });
}

SharedTiles::SharedTiles(KernelLowering &lowering)
    : lowering(lowering), facts(lowering.facts), builder(lowering.builder),
      lane(facts.getParallelAxis(0)), row(facts.getParallelAxis(1)),
      bytesLeft(facts.getTarget().getSharedMemory()),
      uses(facts.getSources().size()) {}

Offset SharedTiles::planeOf(Offset offset) const {
  offset[lane] = offset[row] = 0;
  return offset;
}

/// Notes what evaluating a stage for `use` takes.
void SharedTiles::addUses(unsigned source, const Use &use) {
  if (auto stage = dyn_cast<StageOp>(facts.getSources()[source].op))
    for (Operation &op : *stage.getBody())
      if (std::optional<Sample> sample = facts.getSample(&op, use.offset))
        uses[sample->first].insert({sample->second, use.around});
}

void SharedTiles::place(unsigned number, SmallVectorImpl<Offset> &offsets) {
  const Source &source = facts.getSources()[number];
  std::map<Offset, std::set<Use>> planes;
  for (const Offset &offset : offsets)
    planes[planeOf(offset)].insert({offset, {}});
  for (const Use &use : uses[number])
    planes[planeOf(use.offset)].insert(use);

  for (const auto &[plane, users] : planes) {
    Tile tile;
    for (int axis : {lane, row}) {
      int64_t &low = tile.reach.low[axis] = INT64_MAX;
      int64_t &high = tile.reach.high[axis] = INT64_MIN;
      for (const Use &use : users) {
        low = std::min(low, use.offset[axis] + use.around.low[axis]);
        high = std::max(high, use.offset[axis] + use.around.high[axis]);
      }
    }
    ConfigAttr config = facts.getConfig();
    tile.width =
        config.getLanes() + tile.reach.high[lane] - tile.reach.low[lane];
    tile.height = config.getRows() + tile.reach.high[row] - tile.reach.low[row];
    int64_t bytes = 0;
    for (Type element : elementsOf(source))
      bytes += llvm::alignTo(tile.width * tile.height * storageBytes(element),
                             sizeof(double));
    if (users.size() < 2 || !source.stable || !source.axes[lane] ||
        !source.axes[row] || bytes > bytesLeft)
      continue;
    bytesLeft -= bytes;
    addUses(number, {plane, tile.reach});
    tiles[{number, plane}] = tile;
  }

  auto isTiled = [&](const Offset &offset) {
    return tiles.count({number, planeOf(offset)}) != 0;
  };
  llvm::erase_if(offsets, isTiled);
  for (const Use &use : uses[number])
    if (!isTiled(use.offset))
      addUses(number, use);
}

void SharedTiles::allocate() {
  auto shared = gpu::AddressSpaceAttr::get(builder.getContext(),
                                           gpu::AddressSpace::Workgroup);
  for (auto &[plane, tile] : tiles)
    for (Type element : elementsOf(facts.getSources()[plane.first]))
      tile.memory.push_back(memref::AllocaOp::create(
          builder,
          MemRefType::get({tile.width * tile.height}, storageType(element),
                          MemRefLayoutAttrInterface(), shared)));
}

SmallVector<Value> SharedTiles::load(const Sample &sample, const Point &point,
                                     unsigned limit) {
  auto found = tiles.find({sample.first, planeOf(sample.second)});
  if (sample.first >= limit || found == tiles.end())
    return {};
  const Tile &tile = found->second;
  hasReadFreshTile |= tile.isFresh;
  auto within = [&](int axis) {
    return arith::SubIOp::create(builder, point[axis], corner[axis]);
  };
  Value cell = arith::AddIOp::create(
      builder,
      arith::MulIOp::create(builder, within(row),
                            lowering.function.constant(tile.width)),
      within(lane));
  cell = lowering.add(cell,
                      (sample.second[row] - tile.reach.low[row]) * tile.width +
                          sample.second[lane] - tile.reach.low[lane]);
  return llvm::map_to_vector(tile.memory, [&](Value memory) {
    return loadElement(builder, memory, cell);
  });
}

void SharedTiles::emitBarrier() {
  gpu::BarrierOp::create(builder);
  for (auto &[plane, tile] : tiles)
    tile.isFresh = false;
}

/// The cells go round the threads. One that no point of the box reads is left.
void SharedTiles::fillTile(const Sample &plane, Tile &tile, Value thread) {
  KernelFunction &function = lowering.function;
  int64_t threads = facts.getConfig().getLanes() * facts.getConfig().getRows();
  int64_t cells = tile.width * tile.height;
  Type word = builder.getI32Type();
  Value width = arith::ConstantIntOp::create(builder, word, tile.width);
  for (int64_t first = 0; first < cells; first += threads) {
    OpBuilder::InsertionGuard guard(builder);
    Value cell = lowering.add(thread, first);
    Value narrow = arith::IndexCastUIOp::create(builder, word, cell);
    Point point = corner;
    Value wanted;
    if (first + threads > cells)
      wanted = lowering.less(cell, function.constant(cells));
    for (auto [axis, distance] :
         {std::pair<int, Value>(lane,
                                arith::RemUIOp::create(builder, narrow, width)),
          {row, arith::DivUIOp::create(builder, narrow, width)}}) {
      point[axis] = arith::AddIOp::create(
          builder, lowering.add(corner[axis], tile.reach.low[axis]),
          arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                       distance));
      wanted = lowering.both(
          wanted,
          lowering.less(point[axis], lowering.add(function.boxHigh(axis),
                                                  tile.reach.high[axis])));
    }
    lowering.enterIf(wanted);
    PointHooks hooks;
    hooks.overhang = tile.reach;
    hooks.borrow = [&](PointEmitter &, const Sample &sample) {
      return load(sample, point, plane.first);
    };
    SmallVector<Value> numbers =
        PointEmitter(lowering, point, hooks).take(plane);
    for (auto [number, memory] : llvm::zip_equal(numbers, tile.memory))
      storeElement(builder, number, memory, cell);
  }
}

void SharedTiles::fill(const Point &first, Value thread) {
  corner = first;
  if (tiles.empty())
    return;
  // The step before may still be reading.
  emitBarrier();
  for (auto &[plane, tile] : tiles) {
    Operation *before = &*std::prev(builder.getInsertionPoint());
    hasReadFreshTile = false;
    fillTile(plane, tile, thread);
    if (hasReadFreshTile) {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPointAfter(before);
      emitBarrier();
    }
    tile.isFresh = true;
  }
  emitBarrier();
}
