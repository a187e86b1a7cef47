# Builds the benchmark. run.sh sets the variables in this first list.
#   BUILD         where the objects of this compiler and these flags go
#   FLAGS         the flags that every contestant gets
#   FLECS_OBJECT  flecs.c compiled with FLECS_FLAGS, kept apart because it is slow to make
#   LIBRARY       the directory of libtessera.so
#   SUITES, SIDES which of contestants/<side>/<suite>*.cpp to link

PEERS := ../../target/peers
SHARED_FLAGS := -DNDEBUG -DFLECS_CONFIG_HEADER -Icontestants/flecs -isystem $(PEERS)/include
COMPILE := $(CXX) -std=c++17 -Wall -Wextra $(SHARED_FLAGS) -I. -I../../include $(FLAGS)
BUILD_OBJECT = mkdir -p $(@D) && echo "  compiling $<" && $(1) -MD -MP -c $< -o $@

objects_of = $(patsubst %.cpp,$(BUILD)/%.o,$(sort $(wildcard $(1))))
suite_objects = $(call objects_of,$(foreach suite,$(1),$(SIDES:%=contestants/%/$(suite)*.cpp)))

HARNESS := $(call objects_of,harness/*.cpp)
DEBUG_OBJECTS := $(call suite_objects,$(filter debug,$(SUITES)))
OBJECTS := $(call suite_objects,$(filter-out debug,$(SUITES)))
FLECS_JSON := $(BUILD)/contestants/flecs/json
FLECS_JSON_OBJECT := $(FLECS_OBJECT:.o=-json.o)
PARTS := $(if $(filter flecs,$(SIDES)),$(FLECS_OBJECT)) $(HARNESS) \
	$(OBJECTS:$(FLECS_JSON).o=$(BUILD)/flecs-json.so) $(if $(DEBUG_OBJECTS),$(BUILD)/debug.so)
TESSERA := $(if $(filter tessera,$(SIDES)),-L"$(LIBRARY)" -ltessera)

.PHONY: benchmark compile-command
.DELETE_ON_ERROR:

# Always linked anew, since the chosen rows decide what goes in.
benchmark: $(PARTS)
	$(CXX) $(FLAGS) -o $(BUILD)/benchmark -Wl,--no-as-needed $^ $(TESSERA) -pthread

# Without contestants: enough to check the command line and name the suites that it needs.
$(BUILD)/harness-only: $(HARNESS)
	$(CXX) $(FLAGS) -o $@ $^ -pthread

compile-command:
	$(info $(COMPILE))

$(BUILD)/%.o: %.cpp Makefile
	$(call BUILD_OBJECT,$(COMPILE))

$(BUILD)/%/debug.o: %/debug.cpp Makefile
	$(call BUILD_OBJECT,$(COMPILE) -O0 -fPIC -fvisibility=hidden)

# In one executable the linker would keep a single copy of each inline function, optimised or not.
# A shared object that exports nothing keeps its own.
.PHONY: $(BUILD)/debug.so
$(BUILD)/debug.so: $(DEBUG_OBJECTS)
	echo '{ local: *; };' >$@.map
	$(CXX) -shared -o $@ -Wl,--version-script=$@.map,-soname,debug.so $^

# The JSON addon would slow flecs in the other rows, so these get a second copy in the same way.
$(FLECS_JSON).o: COMPILE += -fPIC -fvisibility=hidden
$(BUILD)/flecs-json.so: $(FLECS_JSON).o $(FLECS_JSON_OBJECT)
	echo '{ local: *; };' >$@.map
	$(CXX) -shared -o $@ -Wl,--version-script=$@.map,-soname,flecs-json.so $^

$(FLECS_JSON_OBJECT): $(PEERS)/src/flecs.c
	$(call BUILD_OBJECT,$(CXX) -x c -std=gnu99 -w $(SHARED_FLAGS) $(FLECS_FLAGS) \
		-DBENCH_FLECS_JSON -fPIC -fvisibility=hidden)

$(FLECS_OBJECT): $(PEERS)/src/flecs.c
	$(call BUILD_OBJECT,$(CXX) -x c -std=gnu99 -w $(SHARED_FLAGS) $(FLECS_FLAGS))

-include $(wildcard $(BUILD)/*/*.d $(BUILD)/*/*/*.d $(FLECS_OBJECT:.o=.d) \
	$(FLECS_JSON_OBJECT:.o=.d))
