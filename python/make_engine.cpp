#include "python/make_engine.hpp"

#include <utility>

accsh::Engine accsh::python::make_engine(Options options) { return Engine(std::move(options)); }
