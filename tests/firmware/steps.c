/* Prints a streaming model's scores in hexadecimal, for a sequence and for the same again after a reset. */
#include "board.h"
#include "sharpbit_m.h"

static const int8_t readings[] = {
#include "readings.h"
};

int main(void) {
    static sharpbit_model model;
    static m_state state;
    static m_arena arena;
    sharpbit_answer answer;

    board_start();
    sharpbit_load(&model, &sharpbit_m_image);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t offset = 0; offset < sizeof readings; offset += M_READINGS) {
            m_run_step(&model, (const m_input *)&readings[offset], &state, &arena, &answer);
            for (size_t index = 0; index < answer.score_count; index++) {
                board_write("0123456789abcdef"[answer.scores[index] >> 4 & 15]);
                board_write("0123456789abcdef"[answer.scores[index] & 15]);
            }
        }
        m_reset(&state);
    }
    int status = sharpbit_run(&model, readings, M_READINGS, arena.words, sizeof arena, &answer);
    for (const char *text = status == SHARPBIT_NEEDS_STATE ? "end\n" : "no error end\n"; *text; text++) {
        board_write(*text);
    }
    for (;;) {
    }
}
