// Keeps the libraries' static objects alive until the process is gone.

// A host may exit while one of its threads is in a call or a compilation, and
// that thread goes on using them. The linker sends each registration of a
// static object's destructor here, those of LLVM included.
extern "C" int __wrap___cxa_atexit(void (*)(void *), void *, void *) {
  return 0;
}
