/* shapejit: tensor operators for sizes that are known only at run time.
 *
 * Errors. A function that can fail returns an sj_error*, which is NULL on
 * success. Nothing aborts, and nothing is printed unless logging is turned on.
 *
 * Lifetimes. Each handle keeps alive whatever it depends on, so handles may be
 * destroyed in any order. Destroying NULL does nothing. No pointer that is
 * passed in is kept after the call, except where that is stated.
 *
 * Threads. Every handle may be used by many threads at once, but an sj_program
 * only where it is const. A thread must not be cancelled inside a call.
 *
 * Callbacks. None may call into the runtime that calls it, except that
 * allocate_output may allocate. An exception that one throws becomes the call's
 * error, or is dropped if it comes from `log` or `deallocate`.
 *
 * Structs that begin with struct_size can grow in later releases. Zero them and
 * set struct_size to sizeof the struct; a field that is zero has its default.
 */

#ifndef SHAPEJIT_SHAPEJIT_H_
#define SHAPEJIT_SHAPEJIT_H_

/* NOLINTBEGIN(modernize-*,readability-identifier-naming,performance-enum-size):
 * this is C. */

#include <stddef.h>
#include <stdint.h>

#define SJ_API __attribute__((visibility("default")))
#define SJ_CHECKED SJ_API __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

/* The library's version, as in "0.1.0". */
SJ_API const char* sj_version(void);

/* ---- Errors ---- */

typedef struct sj_error sj_error;

typedef enum sj_error_code {
  SJ_OK = 0,
  SJ_ERROR_VALUE = 1,      /* Bad data, a bad attribute, or a wrong call. */
  SJ_ERROR_SHAPE = 2,      /* Sizes that do not fit, or that overflow. */
  SJ_ERROR_TYPE = 3,       /* A wrong dtype or kind of argument. */
  SJ_ERROR_INDEX = 4,      /* An index or an axis out of range. */
  SJ_ERROR_MEMORY = 5,     /* Memory could not be allocated. */
  SJ_ERROR_CACHE_MISS = 6, /* A kernel is not cached, and compiling is off. */
  SJ_ERROR_COMPILE = 7,    /* The compiler is missing, or failed. */
  SJ_ERROR_DEVICE = 8,     /* The device is missing, or failed. */
  SJ_ERROR_TIMEOUT = 9,    /* A wait ran out. */
  SJ_ERROR_INTERNAL = 10,  /* A bug in shapejit. */
  SJ_ERROR_STOPPED = 11    /* The caller asked a run to stop. */
} sj_error_code;

SJ_API sj_error_code sj_error_get_code(const sj_error* error);
/* Valid until the error is destroyed. */
SJ_API const char* sj_error_get_message(const sj_error* error);
SJ_API void sj_error_destroy(sj_error* error);

/* ---- Tensors ---- */

#define SJ_MAX_RANK 8
#define SJ_ALIGNMENT 64

/* Values of sj_dtype.code and sj_location.type. They are DLPack's. */
enum { SJ_INT = 0, SJ_UINT = 1, SJ_FLOAT = 2, SJ_BFLOAT = 4, SJ_BOOL = 6 };
enum { SJ_HOST = 1, SJ_CUDA = 2, SJ_HIP = 10 };

/* bool u8 i8 i16 i32 i64 f16 bf16 f32 f64: f32 is {SJ_FLOAT, 32, 1}. */
typedef struct sj_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} sj_dtype;

typedef struct sj_location {
  int32_t type;
  int32_t index;
} sj_location;

/* Laid out as DLPack's DLTensor, so a pointer to one may be cast to this. */
typedef struct sj_tensor {
  void* data; /* With byte_offset, aligned to the size of an element. */
  sj_location device;
  int32_t ndim;
  sj_dtype dtype;
  const int64_t* shape;
  const int64_t* strides; /* In elements. NULL for row-major contiguous. */
  uint64_t byte_offset;
} sj_tensor;

/* A dtype and shape, in which -1 is a size that is not known yet. */
typedef struct sj_type {
  sj_dtype dtype;
  int32_t ndim;
  int64_t shape[SJ_MAX_RANK];
} sj_type;

/* ---- Runtimes ---- */

/* Devices, compiled kernels and caches. Runtimes share only the disk cache. */
typedef struct sj_runtime sj_runtime;

enum { SJ_COMPILE_AUTO = 1, SJ_COMPILE_NEVER = 2 };
/* At SJ_LOG_DEBUG, each program is shown after each pass. */
enum { SJ_LOG_OFF = 1, SJ_LOG_WARNING = 2, SJ_LOG_INFO = 3, SJ_LOG_DEBUG = 4 };

/* A field that is zero takes its value from the variable named beside it. */
typedef struct sj_runtime_options {
  size_t struct_size;
  const char* cache_dir; /* SHAPEJIT_CACHE_DIR. "" for no disk cache. */
  int32_t compile;       /* SHAPEJIT_COMPILE */
  int32_t num_threads;   /* SHAPEJIT_NUM_THREADS */
  int64_t log_level;     /* SHAPEJIT_LOG */
  /* Takes log lines in place of standard error, on any thread, for as long as
   * the runtime lives. With it, the default level is SJ_LOG_WARNING. */
  void (*log)(void* context, int32_t level, const char* line);
  void* log_context;
  /* If not 0, float sums on a GPU give the same bits in every run, at a cost in
   * speed. On a CPU they always do for the same number of threads, and with
   * this a matrix product does for any number. */
  int64_t deterministic;

  int64_t cache_max_bytes; /* SHAPEJIT_CACHE_MAX_BYTES */
  const char* bundles;     /* SHAPEJIT_BUNDLES. Paths joined by ':', or "". */
  const char* record;      /* SHAPEJIT_RECORD. "" for no recording. */

  /* Both or neither. They supply all device memory for tensors, scratch and
   * constants, on any thread, until the last of the runtime's handles is
   * destroyed. `allocate` is asked for at least 1 byte, and returns memory that
   * is aligned to SJ_ALIGNMENT, or NULL if there is none. On a GPU, queued work
   * may still use what `deallocate` is given: it must wait for that work, or
   * reuse the memory only later in the same stream. */
  void* (*allocate)(void* context, sj_location where, size_t bytes);
  void (*deallocate)(void* context, sj_location where, void* data);
  void* allocator_context;

  /* Runs CPU kernels in place of the library's threads, of which there are then
   * none. It calls task(argument, i) once for each i below `count`, on any
   * threads and in any order, and neither returns nor throws while one is
   * running. Tasks do not throw or wait for each other. They run in the float
   * mode of the thread that called the library, and put back their own
   * thread's. Every thread that runs an operator may call it at once.
   * `num_threads` says how many threads to cut work for. */
  void (*parallel_for)(void* context, int64_t count,
                       void (*task)(void* argument, int64_t index),
                       void* argument);
  void* parallel_context;

  const char* remote_cache;        /* SHAPEJIT_REMOTE_CACHE. "" for none. */
  const char* remote_signing_key;  /* SHAPEJIT_REMOTE_SIGNING_KEY, or "". */
  const char* remote_trusted_keys; /* SHAPEJIT_REMOTE_TRUSTED_KEYS, or "". */
} sj_runtime_options;

typedef struct sj_stats {
  size_t struct_size;
  int64_t compiles;
  int64_t disk_hits;
  int64_t memory_hits;
  double compile_seconds;
  int64_t bundle_hits;
  int64_t remote_hits;
} sj_stats;

/* `options` may be NULL. Starts no thread and no process. */
SJ_CHECKED sj_error* sj_runtime_create(const sj_runtime_options* options,
                                       sj_runtime** runtime);
SJ_API void sj_runtime_destroy(sj_runtime* runtime);
SJ_CHECKED sj_error* sj_runtime_get_stats(const sj_runtime* runtime,
                                          sj_stats* stats);
/* Waits up to a second for uploads to a remote cache, and logs a warning if one
 * has failed. The end of a runtime does the same. */
SJ_CHECKED sj_error* sj_runtime_finish_uploads(sj_runtime* runtime);

/* ---- Devices, memory, streams and events ---- */

typedef struct sj_device sj_device;
/* A queue of work that runs in order. Where a function takes both a device and
 * a stream, a NULL stream is the device's default. On the CPU, work is done
 * before the call that queues it returns. */
typedef struct sj_stream sj_stream;
typedef struct sj_event sj_event;

/* `name` is as `shapejit devices` lists it. */
SJ_CHECKED sj_error* sj_device_open(sj_runtime* runtime, const char* name,
                                    sj_device** device);
SJ_API void sj_device_destroy(sj_device* device);
/* What sj_tensor.device must be for this device's tensors. */
SJ_API sj_location sj_device_get_location(const sj_device* device);

/* The memory is uninitialised, and must be freed before the last of the
 * runtime's handles is destroyed. Freeing waits for work that still uses it, or
 * leaves that to the runtime's `deallocate`. */
SJ_CHECKED sj_error* sj_device_allocate(sj_device* device, size_t bytes,
                                        void** data);
SJ_API void sj_device_free(sj_device* device, void* data);

/* Either side may be host memory, which must stay valid until the stream has
 * been synchronised. */
SJ_CHECKED sj_error* sj_device_copy(sj_device* device, sj_stream* stream,
                                    void* to, const void* from, size_t bytes);

/* Waits for the stream's work. Where kernels run later than the call that
 * queues them, this is what reports the bad data that they found; the stream
 * stays usable. A graph reports to the stream that it was captured on, wherever
 * it is replayed. A negative timeout is none. */
SJ_CHECKED sj_error* sj_device_synchronize(sj_device* device, sj_stream* stream,
                                           double timeout_seconds);

SJ_CHECKED sj_error* sj_stream_create(sj_device* device, sj_stream** stream);
/* Queues work on a stream of the vendor's API, which must outlive the result.
 */
SJ_CHECKED sj_error* sj_stream_wrap(sj_device* device, void* native,
                                    sj_stream** stream);
SJ_API void sj_stream_destroy(sj_stream* stream);
/* Whether its work is now being captured in a graph. */
SJ_API int32_t sj_stream_is_capturing(const sj_stream* stream);

SJ_CHECKED sj_error* sj_event_create(sj_device* device, sj_event** event);
SJ_API void sj_event_destroy(sj_event* event);
/* Marks the stream's work so far. NULL is the default stream. */
SJ_CHECKED sj_error* sj_event_record(sj_event* event, sj_stream* stream);
/* Makes the stream's later work wait for the marked work. */
SJ_CHECKED sj_error* sj_event_wait(sj_event* event, sj_stream* stream);

/* ---- Calling operators ---- */

/* Describes an operator, for bindings to other languages. Operators are counted
 * from 0 in the order of their names, and past the last `json` is set to NULL.
 * The text lasts as long as the library. Later releases may add keys.
 *
 *   {"name": "fmod", "doc": what `shapejit ops fmod` prints, "results": 1,
 *    "params": [{"name": "input", "kind": "tensor_or_scalar",
 *                "keyword_only": false}, ...],
 *    "example": the words after `shapejit run fmod` in that text}
 *
 * A kind is tensor, tensors, tensor_or_scalar, scalar, int, ints, floats, bool,
 * choice, dtype, text or dims. A parameter has "default" unless it is required,
 * "dtypes" if it takes tensors or a dtype, and "choices" if it is a choice. An
 * int or ints has "size": true if it takes a program's sizes, as dims do. */
SJ_CHECKED sj_error* sj_describe_operator(size_t index, const char** json);

/* An input of a program, or the result of one of its operators. No other
 * program takes it. */
typedef int64_t sj_value;

/* An integer in a program: `number` if `unknown` is 0, and otherwise one that
 * depends on the program's symbols. It may be negative. Sizes of one program
 * that have equal fields are equal in every run. */
typedef struct sj_size {
  int64_t unknown;
  int64_t number;
} sj_size;

typedef enum sj_arg_kind {
  SJ_ARG_NONE = 0,
  SJ_ARG_BOOL = 1,   /* as.integer */
  SJ_ARG_INT = 2,    /* as.integer */
  SJ_ARG_FLOAT = 3,  /* as.number */
  SJ_ARG_STRING = 4, /* as.string: a choice, a dtype, a text, or dims */
  SJ_ARG_TENSOR = 5, /* as.tensor: for sj_call */
  SJ_ARG_VALUE = 6,  /* as.value: for sj_program_add_call */
  SJ_ARG_LIST = 7, /* as.list: of numbers and sizes, of tensors or of values */
  SJ_ARG_SIZE = 8  /* as.size: for sizes, or for a tensor or scalar */
} sj_arg_kind;

/* Arguments follow the signatures that `shapejit ops` shows. One with a NULL
 * name is positional: a tensor or value goes to the next parameter that takes a
 * tensor, anything else to the next parameter, and those given by name are
 * passed over. */
typedef struct sj_arg {
  const char* name;
  int32_t kind;
  union {
    int64_t integer;
    double number;
    const char* string;
    const sj_tensor* tensor;
    sj_value value;
    sj_size size;
    struct {
      const struct sj_arg* items; /* Their names are ignored. */
      size_t count;
    } list;
  } as;
} sj_arg;

/* As an output's ndim: get this output from sj_run_options.allocate_output. */
#define SJ_ALLOCATE (-1)

/* The time that each step of a plan has taken. */
typedef struct sj_profile sj_profile;

typedef struct sj_run_options {
  size_t struct_size;
  sj_stream* stream;
  /* For sj_plan_run: device memory of the size that sj_plan_get_sizes gives, at
   * any alignment, which overlaps no tensor. One run may use it at a time. */
  void* workspace;
  size_t workspace_bytes;
  /* Called on the calling thread, once an output's shape is known. `wanted` is
   * valid during the call, and has no data; if it has strides, they are dense.
   * Returns `bytes` of device memory, or NULL if there is none. The memory is
   * the caller's even if the run then fails. */
  void* (*allocate_output)(void* context, size_t index, const sj_tensor* wanted,
                           size_t bytes);
  void* allocate_context;
  /* If not 0, an allocated result of slice or an elementwise operator has its
   * dims in the order that its inputs have in memory, and one of concat is
   * channels-last if they are. That is faster. A plan must be strided for it.
   */
  int64_t keep_layout;
  /* For sj_plan_run: a profile of that plan, to add this run to. The run then
   * waits for the device after each step. */
  sj_profile* profile;
  /* Called on the calling thread before each step of a plan. If it returns
   * anything but 0, the run queues no more, and fails with SJ_ERROR_STOPPED. */
  int32_t (*should_stop)(void* context);
  void* stop_context;
  /* Called on the calling thread, with allocate_context, for scratch memory
   * that no workspace covers. Returns `bytes` of device memory, or NULL if
   * there is none. It is the caller's again once the stream has done the run's
   * work, as with a pool that is ordered by streams. Without this, such memory
   * comes from the runtime, and a call that needs any cannot be captured in a
   * graph. */
  void* (*allocate_scratch)(void* context, size_t bytes);
} sj_run_options;

/* Runs one operator now, on tensors with any strides. The first call for some
 * dtypes and attributes may compile; another size does not, except for the
 * few that an operator's page names.
 *
 * If `outputs` is NULL, all are allocated. An output may overlap inputs in any
 * way: the result is as if they had been read first. `options` may be NULL. */
SJ_CHECKED sj_error* sj_call(sj_device* device, const char* op,
                             const sj_arg* args, size_t arg_count,
                             const sj_tensor* outputs, size_t output_count,
                             const sj_run_options* options);

/* ---- Programs ---- */

/* A computation over tensors whose sizes may be unknown. Shapes are inferred as
 * it is built. A call that fails leaves it as it was. */
typedef struct sj_program sj_program;

SJ_CHECKED sj_error* sj_program_create(sj_program** program);
SJ_API void sj_program_destroy(sj_program* program);

/* `type` is as in "f32[2,3]", "i64[-1]" or "bf16[batch,seq<=4096,768]". A name
 * stands for one size in all of a program's inputs. */
SJ_CHECKED sj_error* sj_program_add_input(sj_program* program, const char* type,
                                          sj_value* value);
/* An input that is one integer, such as the length of a cache. `symbol` is a
 * name with any bounds, as in "past<=4096". Among a run's inputs it is a 0-d
 * i64 in host memory, whatever the device. */
SJ_CHECKED sj_error* sj_program_add_size_input(sj_program* program,
                                               const char* symbol,
                                               sj_size* size);
/* A tensor that is the same in every run, such as a weight: contiguous, and in
 * host memory. Its data is not copied yet, and must stay as it is until the
 * program's plans have been created. A device holds one copy, in the layout
 * that its kernels read fastest, for all of a runtime's plans. */
SJ_CHECKED sj_error* sj_program_add_constant(sj_program* program,
                                             const sj_tensor* tensor,
                                             sj_value* value);
/* `result_count` is the number of the operator's results. */
SJ_CHECKED sj_error* sj_program_add_call(sj_program* program, const char* op,
                                         const sj_arg* args, size_t arg_count,
                                         sj_value* results,
                                         size_t result_count);
/* Any value may be an output, any number of times. */
SJ_CHECKED sj_error* sj_program_add_output(sj_program* program, sj_value value);
/* An output that is the memory of `input`, which has the same type and holds
 * `value` after each run. Operators that can work in place touch only what they
 * change there. A run is given that very input for it, or SJ_ALLOCATE, for
 * which nothing is allocated. */
SJ_CHECKED sj_error* sj_program_add_state_output(sj_program* program,
                                                 sj_value value,
                                                 sj_value input);

/* Either of `type` and `text` may be NULL. The text, as in "f32[n,3]", is valid
 * until the program is destroyed. */
SJ_CHECKED sj_error* sj_program_get_type(sj_program* program, sj_value value,
                                         sj_type* type, const char** text);
/* A rule that could not be decided yet, and that each run will check, in words.
 * NULL past the last. Valid until the program is destroyed. */
SJ_API const char* sj_program_get_guard(const sj_program* program,
                                        size_t index);

/* A dim of a value, counted from 0. */
SJ_CHECKED sj_error* sj_program_get_dim(sj_program* program, sj_value value,
                                        int32_t dim, sj_size* size);

/* Division rounds down, and a remainder has the divisor's sign, as in Python.
 * The divisor must be a number other than 0, once common factors are cancelled.
 */
typedef enum sj_size_operation {
  SJ_SIZE_ADD = 1,
  SJ_SIZE_SUBTRACT = 2,
  SJ_SIZE_MULTIPLY = 3,
  SJ_SIZE_DIVIDE = 4,
  SJ_SIZE_REMAINDER = 5,
  SJ_SIZE_MIN = 6,
  SJ_SIZE_MAX = 7
} sj_size_operation;

/* The result is simplified, so that (n + 2) - n is the number 2. Numbers lie
 * within +-INT64_MAX, and a result past that is a shape error. */
SJ_CHECKED sj_error* sj_program_combine_sizes(sj_program* program,
                                              int32_t operation, sj_size left,
                                              sj_size right, sj_size* result);

/* Bounds that hold in every run, with -INT64_MAX or INT64_MAX for none, and a
 * text as in "2*n+1" that is valid until the program is destroyed. The text is
 * "-1" if the size depends on a -1 or on data. Any of the three may be NULL. */
SJ_CHECKED sj_error* sj_program_get_size(sj_program* program, sj_size size,
                                         int64_t* least, int64_t* most,
                                         const char** text);

/* What `size` is in a run where each of `symbols` has its one of `values`. A
 * symbol is a size input, or a dim of an input that is not a number. It is a
 * value error if the size depends on any other. */
SJ_CHECKED sj_error* sj_program_evaluate_size(const sj_program* program,
                                              sj_size size,
                                              const sj_size* symbols,
                                              const int64_t* values,
                                              size_t count, int64_t* value);

enum { SJ_LESS = 1, SJ_EQUAL = 2, SJ_GREATER = 4 };

/* Sets `orders` to the sum of those ways in which `left` may stand to `right`
 * that the types do not rule out. So SJ_LESS + SJ_EQUAL proves left <= right.
 * Guards are not taken into account, and none is added. */
SJ_CHECKED sj_error* sj_program_compare_sizes(const sj_program* program,
                                              sj_size left, sj_size right,
                                              int32_t* orders);

/* Makes each run check that `left` stands to `right` in one of these `orders`.
 * `rule` says so in words, for the shape error; if the types prove it false,
 * that error comes now. */
SJ_CHECKED sj_error* sj_program_require(sj_program* program, sj_size left,
                                        int32_t orders, sj_size right,
                                        const char* rule);

/* ---- Plans ---- */

/* A program that is ready to run on one device, at any size. */
typedef struct sj_plan sj_plan;

typedef struct sj_plan_options {
  size_t struct_size;
  /* If not 0, tensors may have any strides. Otherwise all are contiguous. */
  int64_t strided;
  /* If 0, the plan gives the bits that eager calls would. Otherwise it may
   * reorder float sums and keep more precision, but never uses less. */
  int64_t relaxed;
  /* An earlier plan of this program as it is now, on any device of any runtime,
   * and relaxed if this one is. Its weights stand in for the constants, whose
   * data is not read and may be gone. */
  const sj_plan* weights_from;
  /* Called on the calling thread for each constant, by its number, as soon as
   * its data has been read for the last time. A caller that frees it there
   * never holds the weights twice. If creating fails, some calls may be
   * missing. */
  void (*release_constant)(void* context, size_t index);
  void* release_context;
} sj_plan_options;

/* Does all the compiling and loading that any run can need. The program may be
 * changed or destroyed afterwards. `options` may be NULL. */
SJ_CHECKED sj_error* sj_plan_create(sj_device* device,
                                    const sj_program* program,
                                    const sj_plan_options* options,
                                    sj_plan** plan);
SJ_API void sj_plan_destroy(sj_plan* plan);

/* The plan's kernels, guards and workspace, in words that may change between
 * releases. Valid until the plan is destroyed. */
SJ_CHECKED sj_error* sj_plan_describe(const sj_plan* plan, const char** text);

SJ_API size_t sj_plan_get_output_count(const sj_plan* plan);

/* The input whose memory an output is, or -1 if it has memory of its own. */
SJ_API int64_t sj_plan_get_state_input(const sj_plan* plan, size_t output);

/* Copies a constant, by its number, out of the plan's weights and into host
 * memory of its size, as it was given. It fails if the plan holds only what was
 * computed from the constant. One that no result depends on reads as zeros. */
SJ_CHECKED sj_error* sj_plan_read_constant(const sj_plan* plan, size_t index,
                                           void* data, size_t bytes);

/* Whether the plan's weights hold the constant itself, in any form. */
SJ_API int32_t sj_plan_holds_constant(const sj_plan* plan, size_t index);

/* Whether a size in the program depends on data. A run of such a plan waits for
 * the device to find it, and allocates what depends on it. */
SJ_API int32_t sj_plan_has_data_dependent_size(const sj_plan* plan);

/* What a run on inputs of these shapes needs; their data may be NULL, but for a
 * size's. So may either of `workspace_bytes` and `output_types`. */
SJ_CHECKED sj_error* sj_plan_get_sizes(
    const sj_plan* plan, const sj_tensor* inputs, size_t input_count,
    size_t* workspace_bytes, sj_type* output_types, size_t output_count);

/* Checks the shapes, and queues the kernels. It never compiles, loads or
 * touches the disk, and unless a size depends on data it neither allocates nor
 * waits.
 *
 * If `outputs` is NULL, all are allocated. An output may be the very same
 * elements as an input where the operator works in place; overlap that would
 * need a copy is refused, unless the plan is relaxed, or has fused or rewritten
 * the program: the run then allocates the copy. A run that fails for its data
 * may have written the outputs of earlier operators. `options` may be NULL. */
SJ_CHECKED sj_error* sj_plan_run(const sj_plan* plan, const sj_tensor* inputs,
                                 size_t input_count, const sj_tensor* outputs,
                                 size_t output_count,
                                 const sj_run_options* options);

/* ---- Profiles ---- */

/* Totals over all the runs that were given the profile. */
typedef struct sj_profile_step {
  const char* description; /* Valid until the profile is destroyed. */
  int64_t runs;
  double seconds;
  double bytes; /* The least that had to be read and written. */
  double operations;
} sj_profile_step;

/* Starts with no runs. */
SJ_CHECKED sj_error* sj_profile_create(const sj_plan* plan,
                                       sj_profile** profile);
SJ_API void sj_profile_destroy(sj_profile* profile);

/* Steps are numbered as in sj_plan_describe. Past the last, `description` is
 * NULL. */
SJ_CHECKED sj_error* sj_profile_get_step(const sj_profile* profile,
                                         size_t index, sj_profile_step* step);

/* What the plan's device does at best: the bytes that a large copy reads and
 * writes, and f32 operations in registers. A runtime measures them when first
 * asked, which takes a moment. They are 0 if it cannot, as with compiling off.
 */
SJ_CHECKED sj_error* sj_profile_get_limits(const sj_profile* profile,
                                           double* bytes_per_second,
                                           double* operations_per_second);

/* A table of the steps' time, bytes and operations against those limits. Valid
 * until the profile is destroyed. */
SJ_CHECKED sj_error* sj_profile_describe(const sj_profile* profile,
                                         const char** text);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*,readability-identifier-naming,performance-enum-size) */

#endif /* SHAPEJIT_SHAPEJIT_H_ */
