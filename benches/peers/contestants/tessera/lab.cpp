#include "workloads/lab.hpp"

#include <lab/entity_manager.h>

namespace bench {
namespace {

const Entries entries([] { enterLab<Registry, EntityManager>(tesseraEach); });

} // namespace
} // namespace bench
