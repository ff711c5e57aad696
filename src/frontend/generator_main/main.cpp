#include <bromide/generator.h>

int main(int argc, char** argv) { return bromide::generator_main(argc, argv); }
