/* A fault-injecting OpenCL driver that crashes or hangs as soon as it is loaded. */

#include <signal.h>
#include <unistd.h>

__attribute__((constructor)) static void misbehave(void)
{
    while (HANG)
        sleep(1);
    signal(SIGSEGV, SIG_DFL); /* LLVM's handler would let it pass */
    raise(SIGSEGV);
}
