/* The C interface of Halocline (C99).
 *
 * Errors: a function that can fail returns an hc_status. After a failure,
 * hc_last_error() names the cause, and no output has been written. Nothing
 * here aborts, prints or throws.
 *
 * Ownership: a handle that you receive is yours until you pass it to its
 * release function, which accepts NULL. A call keeps its module alive. Strings
 * that a handle gives out live as long as the handle. Arrays stay yours: they
 * are never copied, and must outlive the work that uses them.
 *
 * Threads: every function may be called from any thread. Threads may share a
 * module, but a call is used by one thread at a time.
 *
 * Growth: a struct starts with struct_size. Zero the struct, then set that
 * member to its sizeof. Later versions only append members, for which zero
 * means the earlier behaviour.
 */

#ifndef HALOCLINE_H
#define HALOCLINE_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define HC_API __attribute__((visibility("default")))
#else
#define HC_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t hc_status;
enum {
  HC_OK = 0,
  HC_ERROR_COMPILE = 1,     /* The program is refused. */
  HC_ERROR_ARGUMENT = 2,    /* An argument is refused; nothing has run. */
  HC_ERROR_MODULE = 3,      /* A module is damaged, newer or for another CPU. */
  HC_ERROR_DEVICE = 4,      /* No driver, no device, or the driver failed. */
  HC_ERROR_MEMORY = 5,      /* An allocation failed. */
  HC_ERROR_IO = 6,          /* A file cannot be read or written. */
  HC_ERROR_INTERRUPTED = 7, /* The interrupt callback stopped a loop. */
  HC_ERROR_NOT_FINITE = 8,  /* A debugged run stored a NaN or an infinity. */
  HC_ERROR_NO_DERIVATIVE = 9 /* A derivative met a break that fails. */
};

/* Element types. A bool is one byte. Those after it are for arrays alone. */
enum {
  HC_FLOAT32 = 1,
  HC_FLOAT64 = 2,
  HC_INT32 = 3,
  HC_INT64 = 4,
  HC_BOOL = 5,
  HC_INT8 = 6,
  HC_INT16 = 7,
  HC_UINT8 = 8
};

/* Where memory lives and code runs. */
enum { HC_CPU = 0, HC_CUDA = 1, HC_OPENCL = 2 };

/* The calling thread's last failure, valid until its next one. */
HC_API const char *hc_last_error(void);
/* The library's version, as "major.minor.patch". */
HC_API const char *hc_version(void);

/* ---- Modules ---- */

typedef struct hc_module hc_module;

HC_API hc_status hc_module_load(const char *path, hc_module **module);
HC_API hc_status hc_module_load_bytes(const void *bytes, size_t size,
                                      hc_module **module);
HC_API hc_status hc_module_save(const hc_module *module, const char *path);
HC_API void hc_module_release(hc_module *module);

/* HC_CPU, HC_CUDA or HC_OPENCL. */
HC_API hc_status hc_module_device(const hc_module *module, int32_t *device);
HC_API hc_status hc_module_entry_count(const hc_module *module, int32_t *count);
HC_API hc_status hc_module_entry_name(const hc_module *module, int32_t index,
                                      const char **name);

/* An entry's signature lists its arguments, then its results. */
HC_API hc_status hc_entry_counts(const hc_module *module, const char *entry,
                                 int32_t *arguments, int32_t *results);

typedef struct hc_parameter {
  size_t struct_size;
  const char *name;
  int32_t type;     /* HC_FLOAT64, ... */
  int32_t is_field; /* 0 for a number or a result. */
  int32_t written;
  int32_t rank;
  char axes[4];       /* Such as "xyz", one letter a dimension. */
  char locations[4];  /* Such as "ccf". */
  int64_t extents[3]; /* Interior points, or -1 for any. */
  int64_t strides[3]; /* In elements, or 0 for any. */
  int64_t halo_low[3];
  int64_t halo_high[3];
  /* The same for the last dimension of a field of rank 4. One of such a field's
   * axes is the batch, 'n'. */
  char fourth_axis;
  char fourth_location;
  int64_t fourth_extent;
  int64_t fourth_stride;
  int64_t fourth_halo_low;
  int64_t fourth_halo_high;
} hc_parameter;

HC_API hc_status hc_entry_parameter(const hc_module *module, const char *entry,
                                    int32_t index, hc_parameter *parameter);

/* ---- Calls ---- */

/* One entry with its bound arguments and its scratch memory. */
typedef struct hc_call hc_call;

/* An array with its halos, one dimension for each axis of the field. */
typedef struct hc_array {
  size_t struct_size;
  void *data; /* The element whose subscripts are all lowest. */
  int32_t type;
  int32_t device;
  int32_t read_only;
  int32_t rank;
  int64_t extents[3]; /* Halos included. */
  int64_t strides[3]; /* In bytes; negative ones work. */
  /* The same for the last dimension of an array of rank 4. */
  int64_t fourth_extent;
  int64_t fourth_stride;
} hc_array;

HC_API hc_status hc_call_create(const hc_module *module, const char *entry,
                                hc_call **call);
HC_API void hc_call_release(hc_call *call);

/* Bind the argument at `index`, counted from 0. It stays bound until it is set
 * again. An integer may be given for a floating-point argument. */
HC_API hc_status hc_call_set_array(hc_call *call, int32_t index,
                                   const hc_array *array);
HC_API hc_status hc_call_set_float(hc_call *call, int32_t index, double value);
HC_API hc_status hc_call_set_int(hc_call *call, int32_t index, int64_t value);

/* Binds a part of an array whose halos may be wider than the field's: the cells
 * low <= i < high along the first `axes` of x, y and z, with the field's halos.
 * `lower` has the indices of the array's first element, one for each dimension.
 * A field on faces also gets the face `high`, unless its axis is periodic, ends
 * in a U fold or goes on to another rank, so set any decomposition first. The
 * other axes, and all of a field with stencil.whole, are bound as they are. */
HC_API hc_status hc_call_set_array_within(hc_call *call, int32_t index,
                                          const hc_array *array,
                                          const int64_t *lower, int32_t axes,
                                          const int64_t *low,
                                          const int64_t *high);

/* CPU threads; 0, the default, takes HALOCLINE_NUM_THREADS, else
 * OMP_NUM_THREADS, else the affinity mask. */
HC_API hc_status hc_call_set_threads(hc_call *call, int32_t threads);
/* The device. With -1, the default, CUDA takes the stream's context, else the
 * current one, else the primary context of the arrays' device. OpenCL takes the
 * arrays' device. */
HC_API hc_status hc_call_set_device(hc_call *call, int32_t ordinal);
/* The CUstream that orders the work; NULL is the default stream. OpenCL takes
 * only NULL. */
HC_API hc_status hc_call_set_stream(hc_call *call, void *stream);
/* `interrupted` is asked now and then between the passes of a loop, on the
 * calling thread. A non-zero answer ends the run after a whole pass. */
HC_API hc_status hc_call_set_interrupt(hc_call *call,
                                       int32_t (*interrupted)(void *),
                                       void *context);
/* For `interrupted` to call before it touches the arrays: waits for the passes
 * so far, and puts each field in its own array. The run can then go on. */
HC_API hc_status hc_call_settle(hc_call *call);

/* Checks every argument, then runs. On CUDA it waits only to get results and,
 * if it can be interrupted, to stay close to the device in a long loop. On the
 * CPU and on OpenCL it returns when the work is done. */
HC_API hc_status hc_call_run(hc_call *call);

/* The warnings of the last run, one a line, or "" if it had none. Only a module
 * that was compiled for debugging gives any. They last until the next run. */
HC_API hc_status hc_call_get_warnings(const hc_call *call, const char **text);

/* A result of the last run. `index` is its place in the signature, so the
 * first result follows the last argument. */
HC_API hc_status hc_call_get_float(const hc_call *call, int32_t index,
                                   double *value);
HC_API hc_status hc_call_get_int(const hc_call *call, int32_t index,
                                 int64_t *value);

/* A module that is linked into the program: `stencil-opt --emit=object` defines
 * one, and the generated wrappers use it. */
typedef struct hc_embedded hc_embedded;

/* The calling thread's own call of an entry. The library keeps it, with its
 * settings and scratch memory, until the thread ends: do not release it. */
HC_API hc_status hc_embedded_call(hc_embedded *embedded, const char *entry,
                                  hc_call **call);

/* ---- Many ranks ---- */

/* Which MPI rank owns which cells. Creating, refusing and running a call that
 * has one are collective: they fail on every rank or on none. They take turns
 * on one decomposition, on a thread that MPI's thread level allows. A failure
 * of MPI or of a device in the middle of a run is that rank's alone, and the
 * decomposition then refuses every run. Releasing is not collective. */
typedef struct hc_decomposition hc_decomposition;

/* `communicator` is a Fortran handle, as MPI_Comm_c2f gives; it is duplicated.
 * This rank owns the cells low <= i < high along x and y, counted from 0. The
 * shares must tile the grid, with straight cuts. Without y, give [0, 1). */
HC_API hc_status hc_decomposition_create(int64_t communicator,
                                         const int64_t low[2],
                                         const int64_t high[2],
                                         hc_decomposition **decomposition);
/* The same in a grid of `size` cells, where some shares may have no rank. Every
 * row and every column of shares must keep one. Only an entry with
 * stencil.holes runs on a decomposition that has such holes. */
HC_API hc_status hc_decomposition_create_with_holes(
    int64_t communicator, const int64_t low[2], const int64_t high[2],
    const int64_t size[2], hc_decomposition **decomposition);
HC_API void hc_decomposition_release(hc_decomposition *decomposition);
/* Takes the place of hc_call_run on a rank that cannot make the call, so that
 * the run fails with this status and message on the others. It always fails. */
HC_API hc_status hc_decomposition_refuse(const hc_decomposition *decomposition,
                                         hc_status status, const char *message);
/* For an entry with stencil.split, whose arrays are then this rank's shares
 * with their halos. The call keeps the decomposition alive. From here on, a
 * refused array or number is reported by hc_call_run, and no run is
 * interrupted. */
HC_API hc_status
hc_call_set_decomposition(hc_call *call, const hc_decomposition *decomposition);

/* ---- Devices and memory ---- */

/* Fails with HC_ERROR_DEVICE, naming the cause, if there is no usable GPU. */
HC_API hc_status hc_cuda_device_count(int32_t *count);
/* Writes the target to compile for, such as "sm_90". -1 is the current device.
 */
HC_API hc_status hc_cuda_target(int32_t ordinal, char target[16]);
/* The device that owns a CUDA pointer. */
HC_API hc_status hc_cuda_pointer_device(const void *pointer, int32_t *ordinal);
/* Makes later work on `waiter` wait for what `stream` holds now. It does
 * nothing where a capture cannot hold that order: if `waiter` alone is
 * capturing, or if it is the default stream and `stream` is capturing. Any
 * other `waiter` joins the capture of `stream`, and you must join it back. */
HC_API hc_status hc_cuda_stream_wait(int32_t ordinal, void *waiter,
                                     void *stream);
/* Writes 1 if the work given to `stream` is being captured, and else 0. */
HC_API hc_status hc_cuda_stream_is_capturing(int32_t ordinal, void *stream,
                                             int32_t *capturing);
HC_API hc_status hc_cuda_synchronize(int32_t ordinal, void *stream);

/* Counts the devices of all OpenCL drivers, in the order of their ordinals.
 * Fails with HC_ERROR_DEVICE, naming the cause, if there is none. */
HC_API hc_status hc_opencl_device_count(int32_t *count);

/* Zeroed memory, aligned to 256 bytes. HC_CPU ignores `ordinal`, and -1 is the
 * current CUDA device or the first OpenCL device. Every array on an OpenCL
 * device must lie in such memory, which the host cannot touch. */
typedef struct hc_memory hc_memory;
HC_API hc_status hc_memory_create(int32_t device, int32_t ordinal, size_t size,
                                  hc_memory **memory);
HC_API void *hc_memory_data(const hc_memory *memory);
HC_API void hc_memory_release(hc_memory *memory);

/* Copies between two arrays of one type and shape, on any devices and with any
 * strides, after the work on `stream`. It returns when the copy is done. */
HC_API hc_status hc_array_copy(const hc_array *to, const hc_array *from,
                               void *stream);

/* ---- The compiler: in libhalocline, but not in libhalocline_runtime ---- */

typedef struct hc_compile_options {
  size_t struct_size;
  /* "cpu" (this machine; the default), a CPU's name such as "x86-64-v3",
   * "cuda" (the current device) or a GPU's, such as "sm_90", or "spirv" for
   * any OpenCL device. "opencl" means the same as "spirv". */
  const char *target;
  /* The file name for messages about text that has no locations of its own. */
  const char *source_name;
  /* Unless this is NULL, a compilation that succeeds stores its warnings there,
   * one a line, or NULL if it has none. Pass them to hc_text_release. */
  char **warnings;
  /* If this is not 0, or HALOCLINE_TUNE is 1, the module's calls are tuned: the
   * first run at each class of size times several forms of the program, on
   * copies of the arrays that it writes. The module that is saved is untuned.
   */
  int64_t tune;
  /* If this is not 0, or HALOCLINE_DEBUG is 1, a run ends at the first store of
   * a NaN or an infinity, and warns of a look-up whose index is clamped. */
  int64_t debug;
} hc_compile_options;

/* Compiles the text of the stencil dialect, through the disk cache. `options`
 * may be NULL. */
HC_API hc_status hc_compile(const char *text, const hc_compile_options *options,
                            hc_module **module);

/* Compiles to a readable form: "ptx", "llvm", "asm" or "report". */
HC_API hc_status hc_emit(const char *text, const hc_compile_options *options,
                         const char *form, char **output);
HC_API void hc_text_release(char *text);

#ifdef __cplusplus
}
#endif

#endif /* HALOCLINE_H */
