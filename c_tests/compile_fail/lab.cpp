#include "entity_manager.h"

#include <memory>

void misuse(EntityManager<int, float>& manager, Registry<std::unique_ptr<int>>& owners) {
    manager.addComponent(0, 1.0f);
    owners.store(nullptr);

#ifdef REJECT_adding_an_unlisted_type // "not one of"
    manager.addComponent(0, 1.0);
#endif
#ifdef REJECT_getting_an_unlisted_type // "not one of"
    manager.getComponent<char>(0);
#endif
#ifdef REJECT_asking_for_an_unlisted_type // "not one of"
    manager.hasComponent<char>(0);
#endif
#ifdef REJECT_removing_an_unlisted_type // "not one of"
    manager.removeComponent<char>(0);
#endif
#ifdef REJECT_storing_behind_the_managers_back // "no member named 'store'"
    manager.getRegistry<int>().store(1);
#endif
#ifdef REJECT_removing_behind_the_managers_back // "no member named 'remove'"
    manager.getRegistry<int>().remove(0);
#endif
#ifdef REJECT_writing_through_a_const_manager // "error: ...assign"
    std::as_const(manager).getComponent<int>(0) = 1;
#endif
#ifdef REJECT_copying_move_only_values // "deleted"
    Registry<std::unique_ptr<int>> copy = owners;
    copy.store(nullptr);
#endif
#ifdef REJECT_a_pack_index_out_of_range // "Pack: the index is out of range"
    static_assert(sizeof(Pack<int>::type<1>) > 0);
#endif
}
