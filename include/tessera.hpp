// Tessera for C++17 and later. Include this, and link the library.
#ifndef TESSERA_HPP
#define TESSERA_HPP

#include "tessera/detail/macros_hide.hpp"

#include "tessera/component_manager.hpp"
#include "tessera/component_pool.hpp"
#include "tessera/diff.hpp"
#include "tessera/game_object.hpp"
#include "tessera/type_name.hpp"
#include "tessera/world.hpp"

#include "tessera/detail/macros_restore.hpp"

#endif
