/* Ordinary habits of GL programs that can mislead a probe. Each argument names one, and $WORK scales the
 * work. */
#include <GL/glut.h>
#include <linux/futex.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PERIOD_SECONDS (1.0 / 37) /* at no screen's rate */

static char **habits;
static int work, answers[2], timer;
static sem_t asked, answered, ticked;
static atomic_int finished, has_loaded;

static int has(const char *name)
{
    for (char **habit = habits; *habit; habit++)
        if (!strcmp(*habit, name))
            return 1;
    return 0;
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* No preloaded library sees this clock, as none sees the processor's own counter. */
static double kernels_seconds(void)
{
    struct timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static struct timespec moment_in(clockid_t clock, double seconds)
{
    struct timespec now;
    clock_gettime(clock, &now);
    long ns = now.tv_nsec + (long)(seconds * 1e9);
    return (struct timespec){now.tv_sec + ns / 1000000000, ns % 1000000000};
}

static void simulate(int amount)
{
    volatile double x = 1;
    for (int step = 0; step < 50000 * amount; step++)
        x = sin(x) + 1;
}

static void *work_on_request(void *unused)
{
    while (!sem_wait(&asked)) {
        simulate(work);
        finished++;
        syscall(SYS_futex, &finished, FUTEX_WAKE_PRIVATE, 1);
        sem_post(&answered);
        if (has("polls-worker") && write(answers[1], "", 1) < 0)
            break;
    }
    return unused;
}

/* Each of these draws without the worker if it is late. False if the program has no worker. */
static int wait_for_worker(void)
{
    int before = finished;
    char answer;
    if (!(has("waits-for-worker") || has("polls-worker") || has("spins-for-worker") || has("futex")))
        return 0;
    sem_post(&asked);
    struct timespec deadline = moment_in(has("futex") ? CLOCK_MONOTONIC : CLOCK_REALTIME, 0.09);
    if (has("waits-for-worker"))
        sem_timedwait(&answered, &deadline);
    if (has("polls-worker") && poll(&(struct pollfd){answers[0], POLLIN, 0}, 1, 90) > 0)
        return read(answers[0], &answer, 1) > 0;
    if (has("futex"))
        syscall(SYS_futex, &finished, FUTEX_WAIT_BITSET_PRIVATE, before, &deadline, NULL,
                FUTEX_BITSET_MATCH_ANY);
    for (double until = now_seconds() + 0.09;
         has("spins-for-worker") && finished == before && now_seconds() < until;)
        ;
    return 1;
}

static void *tick(void *unused)
{
    for (int waiting;; usleep(1e6 * PERIOD_SECONDS))
        if (!sem_getvalue(&ticked, &waiting) && !waiting)
            sem_post(&ticked);
    return unused;
}

static void limit_rate(double started, double really_started)
{
    uint64_t ticks;
    if (has("timer") && read(timer, &ticks, sizeof ticks) < 0)
        exit(1);
    if (has("ticking-thread"))
        sem_wait(&ticked);
    while (has("spins") && now_seconds() < started + PERIOD_SECONDS)
        ;
    while (has("spins-unseen") && kernels_seconds() < really_started + PERIOD_SECONDS)
        ;
}

static void draw_squares(int count, float size)
{
    glClear(GL_COLOR_BUFFER_BIT);
    for (int square = 0; square < count; square++) {
        glBegin(GL_QUADS);
        for (int corner = 0; corner < 4; corner++)
            glVertex2f(corner == 1 || corner == 2 ? size : -size, corner > 1 ? size : -size);
        glEnd();
    }
    glutSwapBuffers();
}

static void *load(void *unused)
{
    usleep(2500000);
    has_loaded = 1;
    return unused;
}

static void show_logo(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, load, NULL);
    double started = now_seconds();
    for (int frame = 0;; frame++) {
        int goes_on = (has("logo") || has("unseen-logo")) && now_seconds() < started + 2.5;
        goes_on |= has("counted-logo") && frame < 600;
        goes_on |= has("loads") && !has_loaded;
        goes_on |= (has("exec") || has("forks")) && frame < 20;
        if (!goes_on)
            return;
        simulate(1);
        draw_squares(has("unseen-logo") ? 4 : 1, 0.3f);
    }
}

static void draw(void)
{
    static double first;
    static int frame;
    double started = now_seconds(), really_started = kernels_seconds();
    first = first ? first : really_started;
    if (!wait_for_worker())
        simulate(has("hitches") ? 1 : work);
    if (has("hitches") && work > 1 && really_started > first + 5 && ++frame % 100 == 0)
        usleep(40000);
    draw_squares(4, 0.9f);
    limit_rate(started, really_started);
    glutPostRedisplay();
}

int main(int count, char **words)
{
    pthread_t thread;
    habits = words + 1;
    work = atoi(getenv("WORK") ? getenv("WORK") : "1");
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct timespec period = {0, 1e9 * PERIOD_SECONDS};
    if (timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL) || pipe(answers))
        return 1;
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    sem_init(&ticked, 0, 0);
    pthread_create(&thread, NULL, has("ticking-thread") ? tick : work_on_request, NULL);
    glutInit(&count, words);
    glutInitDisplayMode(GLUT_DOUBLE | GLUT_RGBA);
    glutInitWindowSize(64, 64);
    glutCreateWindow("habits");
    show_logo();
    if (has("exec") || (has("forks") && !fork()))
        execl(words[0], words[0], NULL);
    if (has("forks"))
        return wait(NULL) < 0;
    glutDisplayFunc(draw);
    glutMainLoop();
}
