/* Runs the plug-in that its first argument names, which it opens as its second says: deep or namespace. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

int main(int count, char **arguments)
{
    void *plugin = strcmp(arguments[2], "deep") ? dlmopen(LM_ID_NEWLM, arguments[1], RTLD_NOW)
                                                : dlopen(arguments[1], RTLD_LAZY | RTLD_DEEPBIND);
    return ((int (*)(int, char **))dlsym(plugin, "main"))(1, arguments);
}
