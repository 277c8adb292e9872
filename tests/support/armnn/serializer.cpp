// Arm NN's serializer, which pyarmnn lacks, as a function for ctypes.
#include <armnnSerializer/ISerializer.hpp>
#include <fstream>

extern "C" void save(const armnn::INetwork* network, const char* path) {
    auto serializer = armnnSerializer::ISerializer::Create();
    serializer->Serialize(*network);
    std::ofstream file(path, std::ios::binary);
    serializer->SaveSerializedToStream(file);
}
