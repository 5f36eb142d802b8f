/* A hook for each line of calls.def, and the table of them.
 *
 * A hook is two instructions, which leave the arguments as they are and jump to `intercept`. */
#include <string.h>

#include "probe.h"

#define SPARE_COUNT 256
#define HOOK_BYTES 16
#define QUOTED(text) #text
#define TEXT(macro) QUOTED(macro)

#if defined(__x86_64__)
#define HOOK_CODE "mov $number, %r11d\n jmp enter_hook\n"
#define ENTER_CODE "mov hook_number@gottpoff(%rip), %rax\n mov %r11d, %fs:(%rax)\n jmp intercept\n"
#else
#define HOOK_CODE "mov w9, #number\n b enter_hook\n"
#define ENTER_CODE                                                                                           \
    "mrs x10, tpidr_el0\n adrp x11, :gottprel:hook_number\n ldr x11, [x11, #:gottprel_lo12:hook_number]\n"   \
    "str w9, [x10, x11]\n b intercept\n"
#endif

// clang-format off
#define EXPORT_0(name) ""
#define EXPORT_1(name) ".globl " #name "\n .type " #name ", %function\n" #name ":\n"
#define CALL(name, count, role, stage, is_exported, ...) EXPORT_##is_exported(name) "hook\n"
__asm__(".pushsection .text\n"
        ".set number, 0\n"
        ".macro hook\n" HOOK_CODE ".balign " TEXT(HOOK_BYTES) "\n .set number, number + 1\n .endm\n"
        ".balign " TEXT(HOOK_BYTES) "\n enter_hook:\n" ENTER_CODE
        ".balign " TEXT(HOOK_BYTES) "\n .globl hooks\n .hidden hooks\n hooks:\n"
#include "calls.def"
        ".rept " TEXT(SPARE_COUNT) "\n hook\n .endr\n"
        ".popsection");
#undef CALL
// clang-format on

extern __attribute__((visibility("hidden"))) char hooks[];
__attribute__((used)) PER_THREAD unsigned hook_number;

enum {
#define CALL(name, ...) INDEX_##name,
#include "calls.def"
#undef CALL
    CALL_COUNT
};

struct call calls[CALL_COUNT + SPARE_COUNT] = {
#define CALL(name, count, role, stage, ...) {#name, NULL, role, count, stage},
#include "calls.def"
#undef CALL
};

void *hook_of(const struct call *call)
{
    return hooks + HOOK_BYTES * (call - calls);
}

bool is_hook(void *address)
{
    return (word)address - (word)hooks < HOOK_BYTES * LENGTH(calls);
}

/* Without bsearch and strcmp: a sanitizer calls dlsym to find those, and cannot run them until it has. */
UNSANITIZED struct call *call_named(const char *name)
{
    for (size_t low = 0, high = name ? CALL_COUNT : 0; low < high;) {
        size_t middle = (low + high) / 2, same = 0;
        const char *listed = calls[middle].name;
        while (name[same] && name[same] == listed[same])
            same++;
        if (name[same] == listed[same])
            return &calls[middle];
        if (name[same] < listed[same])
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

/* Each OpenCL platform and Vulkan device has its own function of one name. NULL when no spare is left. */
struct call *spare_call(const struct call *like, void *real)
{
    for (struct call *spare = calls + CALL_COUNT; spare < calls + LENGTH(calls); spare++) {
        void *holds = NULL;
        if (atomic_compare_exchange_strong(&spare->real, &holds, real)) {
            spare->role = like->role;
            spare->word_count = like->word_count;
            memcpy(spare->stage, like->stage, sizeof spare->stage);
            spare->name = like->name;
        }
        if (spare->real == real && spare->name == like->name)
            return spare;
    }
    return NULL;
}
