// Cases about threads, stacks, signals and the life of a process. The program links the mock.
#include "tests/jobs/invisible/cases.h"
#include "tests/jobs/invisible/mock.h"

#include <climits>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

struct Witness {
    ~Witness()
    {
        puts("unwound");
    }
};

// The call that a test looks for in the trace, to see that recording went on.
static void allocate()
{
    uintptr_t pointer = 0;
    int code = cuMemAlloc_v2(&pointer, 77);
    if (code || pointer != 77)
        abort();
}

static void call_and_fail()
{
    allocate();
    if (cuMemAlloc_v2(nullptr, 0) != 2)
        abort();
}

static void *in_thread(void *(*body)(void *), size_t stack_size = 0)
{
    pthread_t thread;
    pthread_attr_t attributes;
    void *result;
    pthread_attr_init(&attributes);
    if (stack_size)
        pthread_attr_setstacksize(&attributes, stack_size);
    if (pthread_create(&thread, &attributes, body, nullptr))
        abort();
    pthread_join(thread, &result);
    return result;
}

CASE(exception)
{
    mock_during_call([] { throw std::runtime_error("caught"); });
    for (int i = 0; i < 2; i++) {
        try {
            Witness witness;
            cuCtxSynchronize();
        } catch (const std::exception &error) {
            puts(error.what());
        }
    }
    allocate();
}

CASE(thread_exit)
{
    void *result = in_thread([](void *) -> void * {
        Witness witness;
        mock_during_call([] { pthread_exit((void *)5); });
        cuCtxSynchronize();
        return nullptr;
    });
    printf("%p\n", result);
    allocate();
}

// A cancellation that is pending must not take effect in the shim, only in the job's own code.
CASE(cancel)
{
    void *result = in_thread([](void *) -> void * {
        Witness witness;
        static volatile bool survived;
        pthread_cancel(pthread_self());
        call_and_fail();
        survived = true;
        mock_during_call([] {
            pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
            printf("survived %d\n", survived);
            pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
            pause();
        });
        cuCtxSynchronize();
        return nullptr;
    });
    printf("cancelled %d\n", result == PTHREAD_CANCELED);
}

CASE(long_jump)
{
    static jmp_buf back;
    static int jumps;
    mock_during_call([] { longjmp(back, 1); });
    setjmp(back);
    if (jumps++ < 100)
        cuCtxSynchronize();
    allocate();
    printf("%d\n", jumps);
}

CASE(backtrace)
{
    mock_during_call([] {
        void *frames[32];
        bool reached = false;
        for (int i = 0, count = backtrace(frames, 32); i < count; i++) {
            Dl_info info;
            reached |= dladdr(frames[i], &info) && info.dli_sname &&
                       !strcmp(info.dli_sname, "__libc_start_main");
        }
        printf("reached the start %d\n", reached);
    });
    cuCtxSynchronize();
    allocate();
}

CASE(small_stack)
{
    in_thread(
        [](void *) -> void * {
            call_and_fail();
            return nullptr;
        },
        PTHREAD_STACK_MIN);
    puts("done");
}

// With no readable page on either side.
static stack_t guarded_stack(size_t size)
{
    size_t page = getpagesize();
    auto *base = (char *)mmap(nullptr, size + 2 * page, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(base + page, size, PROT_READ | PROT_WRITE);
    return {base + page, 0, size};
}

// The fiber stops inside a call, and another thread takes it up again.
CASE(fiber)
{
    static ucontext_t fiber, outside;
    getcontext(&fiber);
    fiber.uc_stack = guarded_stack(8 << 10);
    fiber.uc_link = &outside;
    makecontext(
        &fiber,
        [] {
            call_and_fail();
            cuCtxSynchronize();
            allocate();
        },
        0);
    mock_during_call([] { swapcontext(&fiber, &outside); });
    swapcontext(&outside, &fiber);
    allocate();
    in_thread([](void *) -> void * {
        swapcontext(&outside, &fiber);
        return nullptr;
    });
    allocate();
    puts("done");
}

// Code with no unwind tables, and rubbish in the frame pointer.
CASE(generated_code)
{
    static const char code[] = "\x55"                 // push %rbp
                               "\xbd\x08\x00\x00\x00" // mov $8, %ebp
                               "\xff\xd7"             // call *%rdi
                               "\x5d\xc3";            // pop %rbp; ret
    void *page = mmap(nullptr, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    for (int i = 0; i < 2; i++)
        ((void (*)(void (*)()))page)(call_and_fail);
    puts("done");
}

// Calls from a handler on its own small stack, which keeps interrupting other calls.
CASE(signal_handler)
{
    static volatile sig_atomic_t handled;
    stack_t stack = guarded_stack(32 << 10);
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_flags = SA_ONSTACK;
    action.sa_handler = [](int) {
        call_and_fail();
        handled = handled + 1;
    };
    sigaction(SIGALRM, &action, nullptr);
    itimerval often = {{0, 300}, {0, 300}}, never = {};
    setitimer(ITIMER_REAL, &often, nullptr);
    while (handled < 200)
        allocate();
    setitimer(ITIMER_REAL, &never, nullptr);
    puts("done");
}

// The shim's thread began while SIGTERM was open, and must not take it.
CASE(sigwait)
{
    call_and_fail();
    sigset_t set;
    int handlers = 0, got;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {};
        sigaction(number, nullptr, &action);
        handlers += action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    }
    sigemptyset(&set);
    sigprocmask(SIG_BLOCK, nullptr, &set);
    printf("handlers %d, none blocked %d\n", handlers, sigisemptyset(&set));
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    kill(getpid(), SIGTERM);
    sigwait(&set, &got);
    printf("got %d\n", got);
}

CASE(crash)
{
    allocate();
    mock_during_call([] { raise(SIGSEGV); });
    cuCtxSynchronize();
}

CASE(process_state)
{
    srand(1);
    fesetround(FE_UPWARD);
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    char words[] = "one two";
    strtok(words, " ");
    char **variables = environ;
    for (int i = 0; i < 5000; i++)
        call_and_fail();
    printf("%d %d %s %d %d\n", rand(), fegetround() == FE_UPWARD, strtok(nullptr, " "),
           variables == environ, waitpid(-1, nullptr, WNOHANG));
}

// Every descriptor is closed, and the numbers go to the job's own files.
CASE(descriptors)
{
    enum {
        REPORT = 64,
        FILES = 8
    };
    dup2(STDOUT_FILENO, REPORT);
    if (*arguments) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        allocate();
    }
    for (int descriptor = 0; descriptor < REPORT; descriptor++)
        close(descriptor);
    int files[FILES];
    for (int &file : files)
        file = memfd_create("data", 0);
    for (int i = 0; i < 100; i++)
        in_thread([](void *) -> void * {
            call_and_fail();
            return nullptr;
        });
    for (int file : files)
        dprintf(REPORT, "%ld ", (long)lseek(file, 0, SEEK_END));
}

// The shim's thread reads files in its first moments, and must take no number that the job expects.
CASE(lowest_descriptor)
{
    allocate();
    mock_during_call([] {
        int lowest = dup(0), surprises = 0;
        close(lowest);
        timespec start, now;
        clock_gettime(CLOCK_MONOTONIC, &start);
        do {
            surprises += fcntl(lowest, F_GETFD) != -1;
            clock_gettime(CLOCK_MONOTONIC, &now);
        } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 <
                 400);
        printf("%d\n", surprises);
    });
    cuCtxSynchronize();
}

CASE(broken_stderr)
{
    int ends[2];
    if (pipe(ends))
        abort();
    close(ends[0]);
    dup2(ends[1], STDERR_FILENO);
    call_and_fail();
    puts("done");
    exit(3);
}

CASE(teardown)
{
    static struct CallsAtExit {
        ~CallsAtExit()
        {
            allocate();
            puts("destructor");
        }
    } object;
    atexit([] {
        allocate();
        puts("atexit");
    });
    pthread_t thread;
    pthread_create(
        &thread, nullptr,
        [](void *) -> void * {
            for (;;)
                cuInit(0);
        },
        nullptr);
    in_thread([](void *) -> void * {
        pthread_key_t key;
        pthread_key_create(&key, [](void *) { allocate(); });
        pthread_setspecific(key, &object);
        allocate();
        return nullptr;
    });
    exit(3);
}

CASE(main_thread_exits)
{
    allocate();
    pthread_exit(nullptr);
}

static void show_child()
{
    int status;
    wait(&status);
    printf("%d ", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
}

CASE(children)
{
    static pid_t child;
    mock_during_call([] { child = fork(); });
    cuCtxSynchronize();
    if (!child) {
        allocate();
        exit(4);
    }
    show_child();
    if (!vfork()) {
        execl("/missing", "missing", nullptr);
        _exit(5);
    }
    show_child();
    printf("%d ", WEXITSTATUS(system("exit 6")));
    allocate();
    execl("/bin/sh", "sh", "-c", "echo $0 $1 $2 $3 $4 $5", "a", "b", "c", "d", "e", "f", nullptr);
}

// An allocator that calls the GPU holds its own lock meanwhile, so the shim may not allocate.
static thread_local bool forbidden;
static int allocations;
extern "C" void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);

#ifdef COUNTS_ALLOCATIONS
extern "C" void *malloc(size_t size)
{
    allocations += forbidden;
    return __libc_malloc(size);
}

extern "C" void *calloc(size_t count, size_t size)
{
    allocations += forbidden;
    return __libc_calloc(count, size);
}
#endif

CASE(allocations)
{
    cuInit(0); // starts the shim's thread, for which libc allocates
    in_thread([](void *) -> void * {
        forbidden = true;
        call_and_fail();
        cuCtxSynchronize();
        forbidden = false;
        return nullptr;
    });
    printf("%d\n", allocations);
}
