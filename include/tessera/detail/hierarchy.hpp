// Parents and children: the part of World that makes, reads and loops over links.
#ifndef TESSERA_DETAIL_HIERARCHY_HPP
#define TESSERA_DETAIL_HIERARCHY_HPP

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector>

#include "loop.hpp"
#include "world_core.hpp"

namespace tessera::detail {

/// A loop in parents-first order, which ends when this does.
class TESSERA_LOCAL TreeLoop {
public:
    tsr_tree_loop loop;

    /// The loop is for the caller to begin.
    TreeLoop() noexcept {} // NOLINT(clang-analyzer-optin.cplusplus.UninitializedObject)
    TreeLoop(const TreeLoop&) = delete;
    TreeLoop& operator=(const TreeLoop&) = delete;
    ~TreeLoop() { tsr_tree_loop_end(&loop); }
};

template <class Parent, class Values, class Indices = decltype(indicesOf(Values{}))>
struct TreeVisitor;

template <class Parent, class... Values, std::size_t... K>
struct TreeVisitor<Parent, List<Values...>, std::index_sequence<K...>> {
    static constexpr std::size_t width = 2 + sizeof...(K);

    /// Says whether the loop goes on.
    template <class Body>
    static TESSERA_INLINE bool visit(const tsr_cell* row, Body& body) {
        const auto* parent = static_cast<const Parent*>(row[1].value);
        if constexpr (std::is_invocable_v<Body&, const Parent*, typename Values::Argument...>) {
            return proceed(body, parent,
                           typename Values::Array{
                               static_cast<typename Values::Pointer>(row[2 + K].value)}[0]...);
        } else {
            static_assert(
                std::is_invocable_v<Body&, Entity, const Parent*, typename Values::Argument...>,
                "the body of eachWithParent takes a pointer to the parent's value and "
                "then each term's value, after an optional tessera::Entity");
            return proceed(body, Entity(row->entity), parent,
                           typename Values::Array{
                               static_cast<typename Values::Pointer>(row[2 + K].value)}[0]...);
        }
    }
};

/// Says whether the loop could run. `types` are the terms' ids, where the world has them.
template <class Lead, class... Terms, class Body, class... Ids>
TESSERA_INLINE bool runWithParents(const tsr_world* world, bool keep, Body&& given, tsr_type lead,
                                   Ids... types) {
    static_assert(checkOneOff<Lead, Terms...>());
    static_assert(hasValue<Lead> && (TermTraits<Lead>::flags & TSR_TERM_OPTIONAL) == 0,
                  "the first term of eachWithParent must be required, and have a value");
    using Visitor = TreeVisitor<ComponentOf<Lead>, ValueTerms<Lead, Terms...>>;
    Nearby<Body> body(static_cast<Body&&>(given));
    tsr_term terms[] = {{lead, TermTraits<Lead>::flags}, {types, TermTraits<Terms>::flags}...};
    TreeLoop tree;
    if (tsr_tree_loop_begin(&tree.loop, world, terms, 1 + sizeof...(Terms), keep) != TSR_OK) {
        return false;
    }
    const tsr_changes* changes = tree.loop.changes;
    const tsr_cell* rows = tree.loop.rows;
    const std::size_t count = tree.loop.count;
    std::size_t at = 0;
    for (const uint64_t seen = changes->count; at < count && changes->count == seen; ++at) {
        if (!Visitor::visit(rows + at * Visitor::width, body)) {
            return true;
        }
    }
    for (tsr_cell row[3 + sizeof...(Terms)]; at < count; ++at) {
        findNewTypes(world, specList<SpecOf<Lead>, SpecOf<Terms>...>, terms, 1 + sizeof...(Terms));
        if (tsr_tree_loop_row(&tree.loop, at, row) == TSR_OK && !Visitor::visit(row, body)) {
            return true;
        }
    }
    return true;
}

/// `Self` is `World`.
template <class Self>
class HierarchyMethods : public WorldCore<Self> {
public:
    /// Puts `child` ahead of `parent`'s child `before`, or else last. A null parent detaches it.
    TESSERA_LOCAL bool setParent(Entity child, Entity parent, Entity before = {}) {
        return this->happened(callDirectly(this->binding_, tsr_world_set_parent, this->handle_,
                                           child.bits(), parent.bits(), before.bits()));
    }

    /// Loops skip an entity that is deactivated, and its descendants.
    bool setActive(Entity entity, bool active) noexcept {
        return tsr_world_set_active(this->handle_, entity.bits(), active) == TSR_OK;
    }

    /// Whether the entity is alive, and neither it nor an ancestor is deactivated.
    bool isActive(Entity entity) const noexcept {
        return this->template ask<bool>(tsr_world_is_active, entity.bits());
    }

    /// As `isActive`, whatever its ancestors are.
    bool isActiveSelf(Entity entity) const noexcept {
        return this->template ask<bool>(tsr_world_is_active_self, entity.bits());
    }

    TESSERA_INLINE Entity parent(Entity entity) const noexcept {
        return Entity(TESSERA_LIKELY(this->viewed_)
                          ? parentIn(this->view_, entity.bits())
                          : this->template ask<tsr_entity>(tsr_world_parent, entity.bits()));
    }
    Entity firstChild(Entity entity) const noexcept {
        return Entity(this->template ask<tsr_entity>(tsr_world_first_child, entity.bits()));
    }
    Entity nextSibling(Entity entity) const noexcept {
        return Entity(this->template ask<tsr_entity>(tsr_world_next_sibling, entity.bits()));
    }

    template <class Entities = std::vector<Entity>>
    TESSERA_LOCAL_MEMBER Entities children(Entity entity) const {
        return this->template list<Entities, tsr_entity>(tsr_world_children, entity.bits());
    }

    /// Calls `body(Entity)` for `root` and its descendants, each before its children, skipping
    /// those destroyed meanwhile. A null root stands for every entity that has a parent or a child.
    template <class Body, class Entities = std::vector<Entity>>
    TESSERA_LOCAL_MEMBER void eachParentsFirst(Entity root, Body&& body) const {
        for (const Entity entity :
             this->template list<Entities, tsr_entity>(tsr_world_parents_first, root.bits())) {
            if (static_cast<const Self*>(this)->isValid(entity) && !proceed(body, entity)) {
                return;
            }
        }
    }

    /// As `each`, with every entity after its parent. `body` is first given a pointer to the
    /// parent's value of the first term: null if there is no parent, or it lacks that. The order is
    /// fixed when the loop begins. It is false if there was no memory for that.
    template <class... Terms, class Body>
    TESSERA_LOCAL_MEMBER bool eachWithParent(Body&& body) {
        return runWithParents<Terms...>(this->handle_, true, static_cast<Body&&>(body),
                                        this->template typeId<ComponentOf<Terms>>()...);
    }
    template <class... Terms, class Body>
    TESSERA_LOCAL_MEMBER bool eachWithParent(Body&& body) const {
        return runWithParents<typename ReadOnly<Terms>::Type...>(
            this->handle_, false, static_cast<Body&&>(body),
            this->template typeId<ComponentOf<Terms>>()...);
    }

protected:
    TESSERA_LOCAL HierarchyMethods() noexcept = default;
    ~HierarchyMethods() = default;
};

} // namespace tessera::detail

#endif
