// <mpi.h>, as the rest of the library sees it.
#pragma once

#include <memory>

#include "runtime/thread.hpp"

namespace accsh::stdlib {

class Table;

namespace mpi {

void add_mpi(Table& table);

/// An engine's state for MPI. Making it loads nothing.
std::unique_ptr<runtime::Attachment> make_job();

/// For a program that ends well: a fault if it has left MPI running, as the other ranks may wait for it.
void require_finalized(const runtime::Attachment& job);

}  // namespace mpi
}  // namespace accsh::stdlib
