#pragma once

#include <memory>

#include "faults.h"
#include "storage/storage.h"

namespace headrace::simulation {

// One process's way to the world's files. `faults` must outlive it.

// The real LocalStorage, with faults at the level of system calls.
std::unique_ptr<Storage> make_faulty_disk(Faults& faults);

// As on S3, each write is whole and durable, a request may outlive its sender, and nothing can be locked.
std::unique_ptr<Storage> make_faulty_object_store(Faults& faults);

inline std::unique_ptr<Storage> make_faulty_storage(Faults& faults) {
  return faults.world().is_object_store ? make_faulty_object_store(faults) : make_faulty_disk(faults);
}

}  // namespace headrace::simulation
