// Moves modules between memory and files.

#include "Runtime/Files.h"

#include "Module/Error.h"
#include "Module/Format.h"

#include <algorithm>
#include <fcntl.h>
#include <filesystem>
#include <random>
#include <unistd.h>

using namespace halocline;

File::File(int descriptor, const std::string &failure)
    : descriptor(descriptor), failure(failure) {
  check(descriptor);
}

File::~File() { close(descriptor); }

int64_t File::check(int64_t result) const {
  if (result < 0)
    fail(Fault::Io, {failure, ": ", std::generic_category().message(errno)});
  return result;
}

void File::readUpTo(std::string &bytes, uint64_t size) const {
  while (bytes.size() < size) {
    char chunk[16384];
    size_t wanted = std::min<uint64_t>(sizeof chunk, size - bytes.size());
    int64_t got = check(TEMP_FAILURE_RETRY(read(descriptor, chunk, wanted)));
    if (got == 0)
      return;
    bytes.append(chunk, got);
  }
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty())
    bytes.remove_prefix(check(
        TEMP_FAILURE_RETRY(::write(descriptor, bytes.data(), bytes.size()))));
}

Module halocline::loadModule(const std::string &path) {
  std::string failure = "cannot read '" + path + "'";
  File file(open(path.c_str(), O_RDONLY | O_CLOEXEC), failure);
  try {
    // The header comes first, so that a huge file of another kind is not read.
    std::string bytes;
    file.readUpTo(bytes, kHeaderBytes);
    file.readUpTo(bytes, moduleSize(bytes) + 1);
    return readModule(bytes);
  } catch (const Error &error) {
    if (error.fault != Fault::Module)
      throw;
    fail(Fault::Module, {path, ": ", error.what()});
  }
}

void halocline::saveModule(const Module &module, const std::string &path) {
  namespace fs = std::filesystem;
  std::string bytes = writeModule(module);
  std::string failure = "cannot write '" + path + "'";
  std::error_code missing;
  if (fs::is_other(fs::status(path, missing))) {
    // A pipe or a device is written to, not replaced.
    File(open(path.c_str(), O_WRONLY | O_CLOEXEC), failure).write(bytes);
    return;
  }
  fs::path target = fs::canonical(path, missing);
  if (missing)
    target = path;
  fs::path draft = target;
  draft.replace_filename(concat({".halocline-", std::random_device()()}));
  File file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
            failure);
  try {
    file.write(bytes);
    file.check(fsync(file.descriptor));
    file.check(rename(draft.c_str(), target.c_str()));
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}
