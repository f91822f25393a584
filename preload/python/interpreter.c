#include "preload/python/interpreter.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "preload/base/symbols.h"
#include "preload/python/python.h"

static struct python_interpreter found;
static char version[16];
static const char *gap;
static atomic_bool version_known, usable;
static PER_TRACE bool attaching;

const struct python_interpreter *python_interpreter(void)
{
    return atomic_load_explicit(&usable, memory_order_acquire) ? &found : NULL;
}

const char *python_version(void)
{
    return version_known ? version : NULL;
}

const char *python_gap(void)
{
    return version_known ? gap : NULL;
}

static bool find_functions(void)
{
    found.code_type = (uintptr_t)symbols_find("PyCode_Type", NULL);
    found.own_thread = symbols_find("PyGILState_GetThisThreadState", NULL);
    found.main_interpreter = symbols_find("PyInterpreterState_Main", NULL);
    found.first_thread = symbols_find("PyInterpreterState_ThreadHead", NULL);
    found.is_finalizing = symbols_find("Py_IsFinalizing", NULL);
    if (!found.is_finalizing)
        found.is_finalizing = symbols_find("_Py_IsFinalizing", NULL);
    return found.code_type && found.own_thread && found.main_interpreter && found.first_thread &&
           found.is_finalizing;
}

/* Returns why the interpreter of this version cannot be read, or NULL if it can. */
static const char *examine(void)
{
    char *rest;
    unsigned major = strtoul(version, &rest, 10);
    unsigned minor = *rest == '.' ? strtoul(rest + 1, &rest, 10) : 0;
    const struct python_layout *layout = python_layout_find(major, minor);
    if (!layout)
        return "only CPython 3.9 to 3.14 can be read";
    if (strpbrk(rest, "ab"))
        return "an alpha or beta of CPython cannot be read";
    if (symbols_find("_Py_MergeZeroLocalRefcount", NULL))
        return "a free-threaded CPython cannot be read";
    if (!find_functions() ||
        python_word(false, found.code_type + PYTHON_TYPE_SIZE) != layout->code_size)
        return "this interpreter is not laid out as a standard CPython is";
    found.layout = *layout;
    return NULL;
}

void python_attach(void)
{
    static const char *(*attached)(void);

    if (SWAP(attaching, true))
        return;
    const char *(*get_version)(void) = symbols_find("Py_GetVersion", NULL);
    if (get_version != attached) {
        usable = false;
        version_known = false;
        attached = get_version;
        if (get_version) {
            const char *text = get_version();
            size_t length = strnlen(text, sizeof version - 1);
            memcpy(version, text, length);
            version[length] = '\0';
            version[strcspn(version, " ")] = '\0';
            gap = examine();
            version_known = true;
            usable = !gap;
        }
    }
    STORE(attaching, false);
}
