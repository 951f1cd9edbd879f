// Writes a made-up click log as CSV:  make_clicks ROWS SEED > clicks.csv
//
// The seed draws the rows. How much each user likes each ad is the same for every seed, so a model
// trained on one log can be tested on another.
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum { USERS = 20000, ADS = 2000, SITES = 300, DEVICES = 3, SLOTS = 8, TASTES = 2 };

typedef enum { USER_BIAS, AD_BIAS, SITE_BIAS, DEVICE_BIAS, USER_TASTE, AD_APPEAL } trait;

typedef struct {
    unsigned user, ad, site, device, slot, price;
} impression;

// SplitMix64, as a number in [0, 1).
static double uniform(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

// Below `count`, with a popular head and a long tail: chances fall roughly as 1 / rank.
static unsigned popular(uint64_t *state, unsigned count) {
    return (unsigned)pow(count + 1, uniform(state)) - 1;
}

// A hidden property of one user, ad, site or device, in [-1, 1).
static double hidden(trait which, unsigned owner) {
    uint64_t state = (uint64_t)which << 32 | owner;
    return 2 * uniform(&state) - 1;
}

// The product of taste and appeal is what a linear model cannot learn.
static double click_chance(const impression *shown) {
    double logit = 0.6 - 0.15 * shown->slot - 0.3 * log1p(shown->price) +
                   hidden(USER_BIAS, shown->user) + 1.2 * hidden(AD_BIAS, shown->ad) +
                   0.7 * hidden(SITE_BIAS, shown->site) + 0.3 * hidden(DEVICE_BIAS, shown->device);
    for (unsigned taste = 0; taste < TASTES; taste++)
        logit += 2 * hidden(USER_TASTE, shown->user * TASTES + taste) *
                 hidden(AD_APPEAL, shown->ad * TASTES + taste);
    return 1 / (1 + exp(-logit));
}

static void write_row(uint64_t *state) {
    static const char *const devices[DEVICES] = {"phone", "desktop", "tablet"};
    impression shown;
    shown.user = popular(state, USERS);
    shown.ad = popular(state, ADS);
    shown.site = popular(state, SITES);
    shown.device = popular(state, DEVICES);
    shown.slot = 1 + popular(state, SLOTS);
    shown.price = 1 + popular(state, 500);
    bool clicked = uniform(state) < click_chance(&shown);
    printf("%d,%u,%u,u%u,ad%u,site%u,%s\n", clicked, shown.slot, shown.price, shown.user, shown.ad,
           shown.site, devices[shown.device]);
}

static bool parse_number(const char *text, uint64_t *number) {
    char *end = NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

int main(int argc, char **argv) {
    uint64_t rows = 0, state = 0;
    if (argc != 3 || !parse_number(argv[1], &rows) || !parse_number(argv[2], &state)) {
        (void)fputs("usage: make_clicks ROWS SEED > clicks.csv\n", stderr);
        return 2;
    }
    puts("clicked,slot,price,user,ad,site,device");
    for (uint64_t row = 0; row < rows && !ferror(stdout); row++)
        write_row(&state);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("make_clicks");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
