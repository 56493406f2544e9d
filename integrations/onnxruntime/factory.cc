// The plug-in's two exported functions, and the factory that they hand over.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "integrations/onnxruntime/errors.h"
#include "integrations/onnxruntime/provider.h"
#include "onnxruntime_cxx_api.h"
#include "shapejit/shapejit.h"

namespace shapejit::ort {
namespace {

OrtStatus* OfferCpu(OrtEpFactory* factory,
                    const OrtHardwareDevice* const* devices, size_t count,
                    OrtEpDevice** offers, size_t max_offers,
                    size_t* offer_count) noexcept {
  *offer_count = 0;
  for (const OrtHardwareDevice* device : std::span(devices, count)) {
    if (max_offers > 0 && Ort::GetApi().HardwareDevice_Type(device) ==
                              OrtHardwareDeviceType_CPU) {
      return Guarded([&] {
        // It shows in a session's options that they have this provider.
        Ort::KeyValuePairs defaults;
        defaults.Add("added", "1");
        Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(
            factory, device, nullptr, defaults, offers));
        *offer_count = 1;
      });
    }
  }
  return nullptr;
}

struct Factory : OrtEpFactory {
  const OrtLogger* process_logger;
};

OrtEpFactory FactoryFunctions() {
  return {
      .ort_version_supported = ORT_API_VERSION,
      .GetName = [](const OrtEpFactory*) noexcept { return kProviderName; },
      .GetVendor = [](const OrtEpFactory*) noexcept { return kProviderName; },
      .GetSupportedDevices = OfferCpu,
      .CreateEp =
          [](OrtEpFactory* self, const OrtHardwareDevice* const*,
             const OrtKeyValuePairs* const*, size_t,
             const OrtSessionOptions* options, const OrtLogger* logger,
             OrtEp** provider) noexcept {
            return Guarded([&] {
              *provider = std::make_unique<Provider>(
                              options, logger,
                              static_cast<Factory*>(self)->process_logger)
                              .release();
            });
          },
      .ReleaseEp =
          [](OrtEpFactory*, OrtEp* provider) noexcept {
            delete static_cast<Provider*>(provider);
          },
      .GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; },
      .GetVersion = [](const OrtEpFactory*) noexcept { return sj_version(); },
      // Tensors are in ordinary host memory, so these have nothing to make.
      .CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*,
                            const OrtKeyValuePairs*,
                            OrtAllocator** allocator) noexcept -> OrtStatus* {
        *allocator = nullptr;
        return nullptr;
      },
      .ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {},
      .CreateDataTransfer =
          [](OrtEpFactory*,
             OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
        *transfer = nullptr;
        return nullptr;
      },
      .IsStreamAware = [](const OrtEpFactory*) noexcept { return false; }};
}

}  // namespace
}  // namespace shapejit::ort

extern "C" {

SJ_API OrtStatus* CreateEpFactories(const char* /*registered_name*/,
                                    const OrtApiBase* base,
                                    const OrtLogger* logger,
                                    OrtEpFactory** factories,
                                    size_t max_factories, size_t* count) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, "shapejit's plug-in was built for a newer ONNX Runtime");
  }
  Ort::InitApi(api);
  *count = 0;
  return shapejit::ort::Guarded([&] {
    if (max_factories == 0) return;
    factories[0] =
        new shapejit::ort::Factory{shapejit::ort::FactoryFunctions(), logger};
    *count = 1;
  });
}

SJ_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<shapejit::ort::Factory*>(factory);
  return nullptr;
}

}  // extern "C"
