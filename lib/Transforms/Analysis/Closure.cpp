// The greatest flow, by Dinitz's method: each round fills the shortest paths.

#include "Transforms/Analysis/Closure.h"

#include <algorithm>

using namespace halocline::stencil;

Closure::Choice Closure::add(int64_t cost) {
  auto choice = static_cast<Choice>(exits.size());
  exits.emplace_back();
  if (cost > 0) {
    join(choice, kSink, cost);
  } else if (cost < 0) {
    join(kSource, choice, -cost);
    gains -= cost;
  }
  return choice;
}

void Closure::join(Choice from, Choice to, int64_t room) {
  exits[from].push_back(edges.size());
  edges.push_back({to, room});
  exits[to].push_back(edges.size());
  edges.push_back({from, 0});
}

/// Whether the sink can still be reached.
bool Closure::measureDepths() {
  depths.assign(exits.size(), -1);
  depths[kSource] = 0;
  std::vector<Choice> reached = {kSource};
  for (size_t next = 0; next < reached.size(); ++next) {
    Choice from = reached[next];
    for (uint32_t exit : exits[from]) {
      if (auto [to, room] = edges[exit]; room > 0 && depths[to] < 0) {
        depths[to] = depths[from] + 1;
        reached.push_back(to);
      }
    }
  }
  return depths[kSink] >= 0;
}

/// Gives the flow that it adds.
int64_t Closure::saturate() {
  int64_t flow = 0;
  std::vector<uint32_t> tried(exits.size()), path;
  while (true) {
    Choice here = path.empty() ? kSource : edges[path.back()].to;
    if (here == kSink) {
      int64_t least = kUnbounded;
      for (uint32_t edge : path)
        least = std::min(least, edges[edge].room);
      for (uint32_t edge : path) {
        edges[edge].room -= least;
        edges[edge ^ 1].room += least;
      }
      flow += least;
      path.erase(std::find_if(path.begin(), path.end(),
                              [&](uint32_t edge) { return !edges[edge].room; }),
                 path.end());
    } else if (tried[here] < exits[here].size()) {
      uint32_t exit = exits[here][tried[here]];
      if (edges[exit].room > 0 && depths[edges[exit].to] == depths[here] + 1)
        path.push_back(exit);
      else
        ++tried[here];
    } else if (path.empty()) {
      return flow;
    } else {
      depths[here] = -1;
      path.pop_back();
    }
  }
}

int64_t Closure::solve() {
  int64_t flow = 0;
  while (measureDepths())
    flow += saturate();
  return flow - gains;
}
