/* The runner must turn warnings into errors, or no other test says anything about them. */
int narrow(long wide);

int narrow(long wide) {
#ifdef REJECT_a_narrowing_conversion // "conversion"
    return wide;
#else
    return (int)wide;
#endif
}
