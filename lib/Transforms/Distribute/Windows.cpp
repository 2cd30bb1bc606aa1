// Think of the grid as repeated along its periodic axes, and unfolded. The
// share and its wide halo are one box of that plane, and each copy of the grid
// that the box meets is a place. A box that is longer than a period would hold
// cells twice, so the rank takes the whole axis instead. That leaves at most
// two places along an axis.

#include "Transforms/Distribute/Windows.h"

#include "Transforms/Fills/FillChecks.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

using Span = PlanWriter::Span;

/// Beyond any index, with room to add any radius.
static constexpr int64_t kFar = int64_t{1} << 58;

Span PlanWriter::share(int axis) {
  auto share = ShareOp::create(*this, static_cast<Axis>(axis));
  return {share.getLow(), share.getHigh()};
}

Span PlanWriter::whole(Value field, int axis) {
  const Dimension *own = typeOf(field).find(axis);
  if (!own)
    return {number(0), number(1)};
  if (auto scratch = field.getDefiningOp<ScratchOp>()) {
    OperandRange bounds = scratch.getBounds().drop_front(
        2 * (own - typeOf(field).getDimensions().data()));
    return {bounds[0], bounds[1]};
  }
  return {number(-own->halo[0]),
          add(interiorExtent(*this, field, axis), number(own->halo[1]))};
}

/// The bits of a place that matter to what has these axes.
static Place bitsFor(const Seams &seams, AxisSet axes) {
  Place bits = seams.folds() ? kAcrossFold : 0;
  for (int axis : {0, 1})
    bits |= axes[axis] && seams.wraps(axis) ? 1 << axis : 0;
  return bits;
}

SmallVector<Place> halocline::placesFor(const Seams &seams, AxisSet axes) {
  return llvm::filter_to_vector(llvm::seq(2 * kAcrossFold), [&](Place place) {
    return (place & ~bitsFor(seams, axes)) == 0;
  });
}

/// A prefix for layouts' names that no argument's layout starts with.
static std::string unusedLayoutPrefix(func::FuncOp plan) {
  std::string prefix = "window";
  for (Type type : plan.getArgumentTypes())
    if (auto field = dyn_cast<FieldType>(type))
      while (field.getLayout().starts_with(prefix))
        prefix += "_";
  return prefix;
}

Windows::Windows(PlanWriter &writer, const WideLoop &loop, const Radii &radii,
                 Value depth)
    : writer(writer), loop(loop), radii(radii) {
  Value one = writer.number(1);
  Value later = writer.sub(writer.max(depth, one), one);
  for (int axis : {0, 1})
    if (loop.seams.cut[axis])
      locate(axis, later);

  // Windows with equal bounds share their strides. But a wall reads the nearest
  // point that its data store, so theirs must end where the data do.
  SmallVector<SmallVector<Value>> groups;
  for (Value field : loop.fields) {
    auto *group = llvm::find_if(groups, [&](ArrayRef<Value> members) {
      Value first = members.front();
      return !loop.data.contains(field) && !loop.data.contains(first) &&
             typeOf(first).getOrder() == typeOf(field).getOrder() &&
             typeOf(first).getStoredType() == typeOf(field).getStoredType();
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(field);
  }
  std::string prefix =
      unusedLayoutPrefix(loop.op->getParentOfType<func::FuncOp>());
  for (auto [index, group] : llvm::enumerate(groups))
    declare(group, prefix + Twine(index), depth, later);
}

void Windows::locate(int axis, Value later) {
  const Seams &seams = loop.seams;
  Value zero = writer.number(0);
  Span all = {writer.number(-kFar), writer.number(kFar)};
  Span none = {all.high, all.low}, share = writer.share(axis);
  for (auto &core : cores)
    core[axis] = share;
  auto touched = [&](Place place) {
    return span(place, axis, {radii.touched, radii.touched}, later);
  };

  if (axis == 1 && seams.folds()) {
    Value folded = seams.folded.front();
    Value rows = writer.sub(interiorExtent(writer, folded, axis),
                            writer.number(extraRowOf(folded)));
    Value low =
        writer.sub(writer.add(rows, rows), writer.min(share.high, rows));
    cores[kAcrossFold][axis] = {low, all.high};
    Span image = writer.choose(writer.less(rows, touched(kAcrossFold).low),
                               none, cores[kAcrossFold][axis]);
    for (auto &core : llvm::drop_begin(cores, kAcrossFold))
      core[axis] = image;
  }
  if (!seams.wraps(axis))
    return;

  Value period = interiorExtent(writer, seams.periodic[axis].front(), axis);
  share = writer.common(share, {zero, period});
  for (Place place : placesFor(seams, AxisSet().set(1 - axis))) {
    Span core = share;
    if (place & kAcrossFold)
      core = {writer.sub(period, share.high), writer.sub(period, share.low)};
    cores[place][axis] = core;
    auto [low, high] = touched(place);
    auto moved = [&](Value shift) {
      return Span{writer.add(core.low, shift), writer.add(core.high, shift)};
    };
    Span image = writer.choose(writer.less(period, high),
                               moved(writer.sub(zero, period)), none);
    image = writer.choose(writer.less(low, zero), moved(period), image);
    Value isWhole = writer.less(period, writer.sub(high, low));
    cores[place][axis] = writer.choose(isWhole, all, core);
    cores[place | 1 << axis][axis] = writer.choose(isWhole, none, image);
  }
}

Span Windows::span(Place place, int axis, const Radius &radius, Value later) {
  int sheet = place & kAcrossFold ? 1 : 0;
  auto layers = [&](int side) {
    return writer.add(
        writer.mul(later, writer.number(radii.growth[axis][side ^ sheet])),
        writer.number(radius[sheet][axis][side ^ sheet]));
  };
  auto [low, high] = cores[place][axis];
  return {writer.sub(low, layers(0)), writer.add(high, layers(1))};
}

/// Scratch has its fastest dimension first, and strides of the runtime's
/// choice.
static FieldType windowTypeOf(Value field, StringRef layout) {
  FieldType type = typeOf(field);
  SmallVector<Dimension> dimensions;
  for (int axis : type.getOrder()) {
    Dimension own = *type.find(axis);
    own.extent = kUnknown;
    own.stride = dimensions.empty() ? 1 : kUnknown;
    own.rank = static_cast<int>(dimensions.size());
    dimensions.push_back(own);
  }
  return FieldType::get(type.getContext(), dimensions, type.getStoredType(),
                        dimensions.size() > 1 ? layout : "");
}

void Windows::declare(ArrayRef<Value> alike, const Twine &layout, Value depth,
                      Value later) {
  FieldType type = typeOf(alike.front());
  PerAxis<Span> all;
  for (int axis : type.getOrder()) {
    all[axis] = writer.whole(alike.front(), axis);
    for (Value field : alike.drop_front())
      all[axis] = writer.hull(all[axis], writer.whole(field, axis));
  }
  Value isUsed = writer.less(writer.number(0), depth);
  for (Place place : placesFor(loop.seams, type.getAxes())) {
    SmallVector<Value> bounds;
    for (int axis : type.getOrder()) {
      Span kept = all[axis];
      if (loop.seams.cut[axis]) {
        Span near = span(place, axis, {radii.touched, radii.touched}, later);
        // Other ranks may ask for any cell that this one owns.
        if (!(place & (kAcrossFold | 1 << axis)))
          near = writer.hull(near, writer.share(axis));
        kept = writer.common(kept, near);
        kept.low = writer.min(kept.low, all[axis].high);
      }
      bounds.append(
          {kept.low, writer.choose(isUsed, kept.high, writer.number(-kFar))});
    }
    for (Value field : alike) {
      auto window =
          ScratchOp::create(writer, windowTypeOf(field, layout.str()), bounds);
      window->setAttr(kWholeAttr, writer.getUnitAttr());
      if (isa<BlockArgument>(field))
        window->setAttr(kWindowAttr,
                        writer.getDenseI64ArrayAttr({numberOf(field), place}));
      windows[{field, place}] = window;
    }
  }
}

Value Windows::at(Place place, Value value) const {
  if (!loop.fields.contains(value))
    return value;
  return windows.at(
      {value, place & bitsFor(loop.seams, typeOf(value).getAxes())});
}
