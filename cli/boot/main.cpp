// millrace-boot: what a runner starts on a machine, or in an image, that does not have the pipeline's program.

#include <millrace/engine/portable/boot.hpp>

int main(int argc, char** argv) {
  return millrace::portable::boot(std::span<const char* const>(argv, argc).subspan(argc > 0 ? 1 : 0));
}
