#ifndef SHAPEJIT_GRAPH_MANIFEST_ENTRY_READER_H_
#define SHAPEJIT_GRAPH_MANIFEST_ENTRY_READER_H_

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "graph/manifest/manifest.h"

namespace sj {

// Reads one item of a manifest's list of kernels.
Manifest::Entry ReadManifestEntry(const nlohmann::json& entry,
                                  const std::string& place);

}  // namespace sj

#endif  // SHAPEJIT_GRAPH_MANIFEST_ENTRY_READER_H_
