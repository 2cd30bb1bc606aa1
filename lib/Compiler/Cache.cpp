// Keeps each entry in a file named by its key: a seal, then the contents.
#include "Compiler/Cache.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace llvm;
using namespace halocline;
namespace fs = llvm::sys::fs;

// The note that holds the linker's hash of this binary; see BuildId.ld.
extern "C" const char haloclineBuildIdBegin[], haloclineBuildIdEnd[];

std::string halocline::digest(ArrayRef<StringRef> parts) {
  BLAKE3 hash;
  for (StringRef part : parts) {
    hash.update(utostr(part.size()) + ":");
    hash.update(part);
  }
  return toHex(hash.final(), /*LowerCase=*/true);
}

/// Empty if there is to be no cache.
static std::string findFolder() {
  if (const char *chosen = std::getenv("HALOCLINE_CACHE_DIR"))
    return chosen;
  SmallString<128> folder;
  if (!sys::path::cache_directory(folder))
    return "";
  sys::path::append(folder, "halocline");
  return folder.str().str();
}

CacheEntry::CacheEntry(ArrayRef<StringRef> inputs, StringRef shelf)
    : folder(findFolder()) {
  if (!folder.empty() && !shelf.empty())
    folder += "/" + shelf.str();
  StringRef build(haloclineBuildIdBegin,
                  haloclineBuildIdEnd - haloclineBuildIdBegin);
  key = digest({build, digest(inputs)});
  // pruneCache touches only the files with this prefix.
  path = folder + "/llvmcache-" + key;
}

std::optional<std::string> CacheEntry::read() const {
  if (folder.empty())
    return std::nullopt;
  int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0)
    return std::nullopt;
  scope_exit closeFile([&] { close(file); });
  struct stat status;
  if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) ||
      status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
    return std::nullopt;
  SmallString<0> bytes;
  if (errorToBool(fs::readNativeFileToEOF(file, bytes)))
    return std::nullopt;
  auto [seal, contents] = bytes.str().split('\n');
  if (seal != digest({key, contents}))
    return std::nullopt;
  return contents.str();
}

void CacheEntry::write(StringRef contents) const {
  if (folder.empty() ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  // LLVM's temporary files would replace the host's signal handlers.
  std::string draft = path + ".XXXXXX";
  int file = mkostemp(draft.data(), O_CLOEXEC);
  if (file < 0)
    return;
  raw_fd_ostream stream(file, /*shouldClose=*/true);
  stream << digest({key, contents}) << '\n' << contents;
  stream.close();
  if (stream.has_error() || fs::rename(draft, path))
    unlink(draft.c_str());
  stream.clear_error();

  CachePruningPolicy policy;
  policy.Expiration = std::chrono::hours(24 * 30);
  policy.MaxSizeFiles = 10000;
  policy.MaxSizePercentageOfAvailableSpace = 0;
  pruneCache(folder, policy);
}
