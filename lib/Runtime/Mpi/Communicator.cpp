// Opens and frees groups through the plug-in, and spreads a rank's failure.

#include "Runtime/Mpi/Communicator.h"

#include "Module/Error.h"

#include <algorithm>
#include <cstdlib>
#include <dlfcn.h>
#include <mutex>
#include <random>
#include <string_view>

using namespace halocline;
using namespace halocline::mpi;

static std::string findPlugin() {
  if (const char *path = std::getenv("HALOCLINE_MPI_PLUGIN"); path && *path)
    return path;
  Dl_info library;
  dladdr(reinterpret_cast<void *>(&findPlugin), &library);
  std::string path = library.dli_fname;
  return path.substr(0, path.rfind('/') + 1) + "libhalocline_mpi.so";
}

/// The first line of what the MPI within `library` says of itself, if it has
/// one. This function alone has the same ABI in every MPI and works at any
/// time.
static std::string describeMpi(void *library) {
  auto *getVersion = reinterpret_cast<int (*)(char *, int *)>(
      dlsym(library, "MPI_Get_library_version"));
  // Each MPI has its own bound on the text. MPICH's is the largest, at 8 KiB.
  std::string text(1 << 16, '\0');
  int length = 0;
  if (!getVersion || getVersion(text.data(), &length) != 0)
    return "";
  text.resize(text.find_first_of(std::string_view(",\n\0", 3)));
  std::replace(text.begin(), text.end(), '\t', ' ');
  return text;
}

/// Equal for MPIs whose handles and constants are the same.
static std::string familyOf(const std::string &description) {
  for (const char *name : {"MPICH", "MVAPICH", "Intel(R) MPI"})
    if (description.find(name) != std::string::npos)
      return "MPICH";
  return description.substr(0, description.find_first_of("0123456789"));
}

/// The plug-in's calls go to the program's MPI, which would end the process on
/// meeting another's handles.
static void checkSameMpi(void *plugin) {
  std::string ours = describeMpi(plugin), hosts = describeMpi(RTLD_DEFAULT);
  if (!ours.empty() && !hosts.empty() && familyOf(ours) != familyOf(hosts))
    fail(Fault::Argument, {"the MPI plug-in ", findPlugin(), " was built for '",
                           ours, "', but this program uses '", hosts,
                           "'; build it with that MPI's compiler, by ",
                           "'python -m halocline.build_mpi --mpicc PATH'"});
}

static const hc_mpi &loadPlugin() {
  static const hc_mpi *const plugin = [] {
    void *library = dlopen(findPlugin().c_str(), RTLD_NOW | RTLD_LOCAL);
    void *table = library ? dlsym(library, HC_MPI_SYMBOL) : nullptr;
    if (!table)
      fail(Fault::Argument,
           {"the MPI plug-in cannot be loaded: ", dlerror(),
            "; build it with 'python -m halocline.build_mpi', or name it in "
            "HALOCLINE_MPI_PLUGIN"});
    checkSameMpi(library);
    return static_cast<const hc_mpi *>(table);
  }();
  return *plugin;
}

/// The groups that this process has done with. Threads may end after `main`.
static Groups &retired = *new Groups;
static std::mutex retiredMutex;

static void retire(Groups &groups) {
  std::lock_guard lock(retiredMutex);
  retired.merge(groups);
}

Communicator::Communicator(int64_t handle) : plugin(loadPlugin()) {
  if (const char *failure = plugin.open(handle, &group, &ownRank, &ranks))
    fail(Fault::Argument, {"the communicator cannot be used: ", failure});
  std::random_device random;
  uint64_t name = std::uniform_int_distribution<int64_t>()(random);
  check(plugin.broadcast(group, &name, sizeof name, 0));
  record[name] = {group, ranks};
  freeRetired();
}

Communicator::~Communicator() { retire(record); }

/// A group of our size that all our ranks have retired has just these ranks.
void Communicator::freeRetired() const {
  constexpr uint64_t kEnd = UINT64_MAX;
  Groups candidates;
  {
    std::lock_guard lock(retiredMutex);
    candidates.swap(retired);
  }
  for (uint64_t from = 0; from != kEnd;) {
    auto next = std::find_if(
        candidates.lower_bound(from), candidates.end(),
        [&](const auto &entry) { return entry.second.second == ranks; });
    uint64_t name = next == candidates.end() ? kEnd : next->first;
    uint64_t range[] = {name, ~name};
    combine(range, std::size(range), /*isSum=*/false);
    from = range[0];
    if (from != kEnd && from == ~range[1]) {
      plugin.close(next->second.first);
      candidates.erase(next);
    }
  }
  retire(candidates);
}

void Communicator::check(const char *failure) {
  if (failure)
    fail(Fault::Device, {"MPI failed: ", failure});
}

bool Communicator::takesDeviceMemory() const {
  const char *setting = std::getenv("HALOCLINE_MPI_CUDA_AWARE");
  return setting && *setting ? *setting != '0' : plugin.is_cuda_aware() != 0;
}

template <typename Ask>
void Communicator::consult(const void *given, size_t givenBytes, void *got,
                           size_t gotBytes, Ask ask) const {
  if (recalled) {
    recalled->expect(given, givenBytes);
    return recalled->read(got, gotBytes);
  }
  if (written)
    written->add(given, givenBytes);
  check(ask());
  if (written)
    written->add(got, gotBytes);
}

void Communicator::gatherBytes(const void *own, void *all, size_t bytes) const {
  consult(own, bytes, all, bytes * ranks, [&] {
    return plugin.gather(group, own, all, static_cast<int32_t>(bytes));
  });
}

void Communicator::combine(uint64_t *words, size_t count, bool isSum) const {
  consult(words, count * sizeof *words, words, count * sizeof *words, [&] {
    return plugin.combine(group, words, static_cast<int32_t>(count), isSum);
  });
}

void Communicator::meet(Minutes &minutes,
                        const std::function<void()> &work) const {
  uint64_t number = ++meetings;
  minutes.clear();
  written = &minutes;
  std::exception_ptr failure = attempt(work);
  written = nullptr;
  if (failure)
    std::rethrow_exception(failure);
  minutes.meeting = number;
}

uint64_t Communicator::recall(Minutes &minutes,
                              const std::function<void()> &work) const {
  if (minutes.meeting == 0 || isInSteps)
    return 0;
  minutes.rewind();
  recalled = &minutes;
  std::exception_ptr failure = attempt(work);
  recalled = nullptr;
  return failure ? 0 : minutes.meeting;
}

void Communicator::start(const std::vector<hc_mpi_message> &messages) const {
  check(plugin.start(group, messages.data(),
                     static_cast<int32_t>(messages.size())));
}

static Error asError(const std::exception_ptr &failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const Error &error) {
    return error;
  } catch (const std::exception &error) {
    return {Fault::Memory, error.what()};
  }
}

Communicator::Likeness Communicator::agree(const std::exception_ptr &failure,
                                           uint64_t fingerprint,
                                           uint64_t meeting) const {
  if (recalled && failure)
    std::rethrow_exception(failure);
  if (recalled)
    return {};
  if (isInSteps)
    fail(Fault::Device,
         {"the ranks are out of step: another call on this decomposition is "
          "running, or has failed in the middle of its run"});
  // The maxima give the lowest rank that failed, whether any did not, and the
  // ranges of the other two words.
  uint64_t words[] = {failure ? static_cast<uint64_t>(ranks - ownRank) : 0,
                      !failure,
                      fingerprint,
                      ~fingerprint,
                      meeting,
                      ~meeting};
  check(plugin.combine(group, words, std::size(words), /*is_sum=*/0));
  if (words[0] == 0)
    return {words[2] == ~words[3], words[4] == ~words[5]};

  int32_t root = ranks - static_cast<int32_t>(words[0]);
  struct {
    Fault fault;
    int32_t length;
  } head = {};
  std::string message;
  if (ownRank == root) {
    Error error = asError(failure);
    message = error.what();
    head = {error.fault, static_cast<int32_t>(message.size())};
  }
  check(plugin.broadcast(group, &head, sizeof head, root));
  message.resize(head.length);
  check(plugin.broadcast(group, message.data(), head.length, root));
  throw Error(head.fault,
              words[1] ? concat({message, " (on rank ", root, ")"}) : message);
}
