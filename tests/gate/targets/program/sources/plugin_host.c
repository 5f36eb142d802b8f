/* Runs the plug-in that its argument names, which looks past preloaded libraries for its functions. */
#include <dlfcn.h>

int main(int count, char **arguments)
{
    void *plugin = dlopen(arguments[1], RTLD_LAZY | RTLD_DEEPBIND);
    return ((int (*)(int, char **))dlsym(plugin, "main"))(1, arguments);
}
