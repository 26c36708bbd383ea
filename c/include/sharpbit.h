/* Runs sharpbit models, and lets `sharpbit audit` test a device. Link with libsharpbit.a.
 *
 * Nothing here allocates, waits or keeps state of its own. Threads may share a model. Give each its own
 * arena, stream and responder, and do not call a stream or a responder from its own callbacks.
 *
 * A function that returns int gives a sharpbit_status.
 *
 * A responder owns no port. Start it with one of the three sharpbit_responder_init functions, then give it
 * each byte that you receive, and send what it returns. Its memory must last as long as it does, and `board`
 * may be NULL. After SHARPBIT_BAD_ARGUMENT it stays silent. After another error it tells the host why.
 *
 * cbindgen generates this file. */
#ifndef SHARPBIT_H
#define SHARPBIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A table that has a pointer or NULL for each kernel, and room for every number that one can have.
// Only those that it names are linked.
typedef struct sharpbit_kernel sharpbit_kernel;
typedef const sharpbit_kernel *sharpbit_kernel_entry;
typedef sharpbit_kernel_entry sharpbit_kernels[256];

// The library's private fields: so many words of 64 bits where a pointer has 32.
#define SHARPBIT_OPAQUE(words) uint64_t opaque[(words) * (sizeof(void *) / 4)]
typedef struct { SHARPBIT_OPAQUE(18); } sharpbit_model;
typedef struct { SHARPBIT_OPAQUE(48); } sharpbit_stream;
typedef struct { SHARPBIT_OPAQUE(104); } sharpbit_responder;

typedef enum {
    SHARPBIT_OK = 0,
    // A null or misaligned pointer, a model that is not loaded, slots that overlap, an unknown reading
    // type, or names that are not UTF-8.
    SHARPBIT_BAD_ARGUMENT = -1,
    // A classifier with an empty name, over 256 labels, or a side of 0.
    SHARPBIT_BAD_SIGNATURE = -2,
    SHARPBIT_BUFFER_TOO_SMALL = -3,
    // The image is damaged or cut short, or is not one.
    SHARPBIT_BAD_MODEL = -4,
    // The image and this library are from different releases. Export both again.
    SHARPBIT_OTHER_VERSION = -5,
    // The image needs a kernel that its table lacks, or it is for another core.
    SHARPBIT_MISSING_KERNEL = -6,
    // The input has the wrong size.
    SHARPBIT_BAD_INPUT = -7,
    // The model was not trained on recordings.
    SHARPBIT_NO_STREAM = -8,
    // The model is a streaming one. Call a step function, with its state.
    SHARPBIT_NEEDS_STATE = -9,
} sharpbit_status;

// The type of one reading.
typedef enum {
    SHARPBIT_U8,
    SHARPBIT_I16,
    SHARPBIT_I32,
    SHARPBIT_F32,
    SHARPBIT_I8,
} sharpbit_reading;

typedef struct {
    // The labels' names with commas between, in the order of their indices.
    const char *labels;
    // Each input has just one of them.
    bool one_class;
    // A sharpbit_reading.
    uint32_t reading;
    // Height, width and channels: {1, 1, n} for n features, and {steps, 1, channels} for a series.
    uint32_t shape[3];
    // Sets those of `labels` that are true, which all start false, and returns 0. Any other value is
    // a failure, which counts as wrong. `input` is aligned for its readings. It may come more than
    // once, so the answer must not depend on earlier ones.
    int (*classify)(void *context, const void *input, bool *labels);
    // Passed to the callbacks.
    void *context;
} sharpbit_classifier;

// What else the firmware can offer. Zeros leave each part out. It is copied.
typedef struct {
    // A free-running counter, which times each inference. It gets a classifier's context, or NULL.
    uint32_t (*now)(void *context);
    uint32_t ticks_per_second;
    // How many bytes an interrupt or DMA keeps while an inference runs. The host sends that far ahead.
    uint32_t queue_bytes;
} sharpbit_board;

// A model packed for one core. `sharpbit export` writes one. For a file from `sharpbit pack`, give its
// bytes at a multiple of 4, and sharpbit_all_kernels. They must last as long as whatever is made from them.
typedef struct {
    const void *start;
    size_t bytes;
    const sharpbit_kernel_entry *kernels;
    // Stands for the model's labels and inputs. An upload must have the same.
    uint32_t interface_hash;
} sharpbit_image;

// Label i is bit i % 32 of word i / 32.
typedef struct {
    uint32_t words[8];
} sharpbit_labels;

// After an error it has no labels and no confidence.
typedef struct {
    sharpbit_labels labels;
    // Each output's logit times 4096. They lie in the arena, until its next use.
    const int32_t *scores;
    size_t score_count;
    // The logit of the confidence times 4096, for firmware with no floats.
    int32_t log_odds;
    // The input is unlike the training data: an odd spectrum, or a reading that is out of range or missing.
    bool unfamiliar;
} sharpbit_answer;

typedef struct {
    // The same as sharpbit_run gives for the window.
    sharpbit_answer answer;
    // The labels that are on by the model's thresholds.
    sharpbit_labels active;
    // Those of them that were off before.
    sharpbit_labels started;
    // How many samples of each channel came before the window.
    uint64_t start;
} sharpbit_update;

// Whole pages of flash that the core can read in place, for an image and 256 bytes more.
typedef struct {
    const void *start;
    size_t bytes;
    // Erases the page that starts at `address`, and returns its size, or 0 if it failed.
    size_t (*erase)(void *context, uintptr_t address);
    // Programs 256 erased bytes from 64 words. They are read back, so both must leave no stale cache.
    void (*write)(void *context, uintptr_t address, const uint32_t *words);
    void *context;
} sharpbit_slot;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// For any other classifier, which is copied. Its labels must last as long as the responder. `memory`
// holds one input, rounded up to whole words.
int sharpbit_responder_init(sharpbit_responder *responder,
                            const sharpbit_classifier *classifier,
                            const sharpbit_board *board,
                            uint32_t *memory,
                            size_t memory_bytes);

// Checks the checksum and every offset, so call it once. The image is read in place.
int sharpbit_load(sharpbit_model *model, const sharpbit_image *image);

// Answers one input of raw readings, in the type and order of the training data. The arena keeps nothing
// between runs, and must not overlap the input. A model's own header has this with types for both.
int sharpbit_run(const sharpbit_model *model,
                 const void *input,
                 size_t input_bytes,
                 uint32_t *arena,
                 size_t arena_bytes,
                 sharpbit_answer *answer);

// As sharpbit_run, for the next input of a streaming model. `state` has its STATE_WORDS, and keeps what the
// model remembers. Set it to zeros to start a new sequence.
int sharpbit_run_step(const sharpbit_model *model,
                      const void *input,
                      size_t input_bytes,
                      uint32_t *state,
                      size_t state_bytes,
                      uint32_t *arena,
                      size_t arena_bytes,
                      sharpbit_answer *answer);

// The chance that every label is right, as calibrated on validation data.
float sharpbit_confidence(const sharpbit_answer *answer);

// For a top-k model: writes up to `count` classes, likeliest first, and returns how many.
size_t sharpbit_best(const sharpbit_answer *answer, uint16_t *order, size_t count);

// For a ranking model: scores `count` inputs that follow each other, up to 65,536. `scores` gets a score for
// each, and `order` all their indices, best first.
int sharpbit_rank(const sharpbit_model *model,
                  const void *candidates,
                  size_t count,
                  uint32_t *arena,
                  size_t arena_bytes,
                  int32_t *scores,
                  uint16_t *order);

// For a sharpbit model. `memory` needs its RESPONDER_WORDS.
int sharpbit_responder_init_model(sharpbit_responder *responder,
                                  const sharpbit_image *image,
                                  const sharpbit_board *board,
                                  uint32_t *memory,
                                  size_t memory_bytes);

// Takes one byte from the host, and returns how many bytes to send from `*reply`, mostly 0. They are
// valid until the next call. The last byte of an input runs the model.
size_t sharpbit_responder_receive(sharpbit_responder *responder, uint8_t byte, const uint8_t **reply);

// As sharpbit_run with the responder's model and arena, so that the firmware needs no second one. An audit
// may be under way.
int sharpbit_responder_run(sharpbit_responder *responder,
                           const void *input,
                           size_t input_bytes,
                           sharpbit_answer *answer);

// The same for sharpbit_run_step. An audit has a state of its own.
int sharpbit_responder_run_step(sharpbit_responder *responder,
                                const void *input,
                                size_t input_bytes,
                                uint32_t *state,
                                size_t state_bytes,
                                sharpbit_answer *answer);

// An upload is complete. Send the last reply, then start the responder again to use it.
bool sharpbit_responder_has_new_model(sharpbit_responder *responder);

// A few words for a log.
const char *sharpbit_status_text(int status);

// `memory` needs the model's STREAM_WORDS, and must last as long as the stream.
int sharpbit_stream_init(sharpbit_stream *stream,
                         const sharpbit_model *model,
                         uint32_t *memory,
                         size_t memory_bytes);

// Takes any number of samples, with their channels interleaved, and calls `tell` for each window that
// they complete.
int sharpbit_stream_push(sharpbit_stream *stream,
                         const void *samples,
                         size_t bytes,
                         void (*tell)(void *context, const sharpbit_update *update),
                         void *context);

// For the newest model that `sharpbit flash --port` has sent, or else `image`. Anyone who reaches the port
// can then replace the model, with one of the same labels and inputs. This links every kernel. The
// array of slots must last as long as the responder.
int sharpbit_responder_init_uploads(sharpbit_responder *responder,
                                    const sharpbit_image *image,
                                    sharpbit_slot slots[2],
                                    const sharpbit_board *board,
                                    uint32_t *memory,
                                    size_t memory_bytes);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#ifdef __cplusplus
extern "C" const sharpbit_kernels sharpbit_all_kernels;
#else
extern const sharpbit_kernels sharpbit_all_kernels;
#endif

static inline bool sharpbit_has(const sharpbit_labels *labels, unsigned label) {
    return label < 256 && (labels->words[label / 32] >> (label % 32) & 1u);
}

#endif
