/* Marks out the linker's hash of the binary, which is part of every cache key. */
HIDDEN(haloclineBuildIdBegin = ADDR(.note.gnu.build-id));
HIDDEN(haloclineBuildIdEnd = ADDR(.note.gnu.build-id) + SIZEOF(.note.gnu.build-id));
