// rewrite BACKENDS FROM TO INPUTS OUTPUTS: has Arm NN read a file, write it anew, and run what it
// wrote. The ends have the ids from 0 on, and their bytes go through standard input and output.
#include <armnn/ArmNN.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <deque>
#include <fstream>
#include <iostream>

static armnn::INetworkPtr load(const char* path) {
    std::ifstream file(path, std::ios::binary);
    return armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(file);
}

int main(int, char** arguments) {
    {
        auto serializer = armnnSerializer::ISerializer::Create();
        serializer->Serialize(*load(arguments[2]));
        std::ofstream file(arguments[3], std::ios::binary);
        serializer->SaveSerializedToStream(file);
    }
    armnn::IRuntime::CreationOptions options;
    options.m_DynamicBackendsPath = arguments[1];
    auto runtime = armnn::IRuntime::Create(options);
    armnn::NetworkId id;
    runtime->LoadNetwork(id, armnn::Optimize(*load(arguments[3]), {"CpuRef"}, runtime->GetDeviceSpec()));

    std::deque<std::string> given, made;
    armnn::InputTensors inputs;
    armnn::OutputTensors outputs;
    for (int i = 0; i < std::stoi(arguments[4]); ++i) {
        auto info = runtime->GetInputTensorInfo(id, i);
        info.SetConstant();
        char* memory = given.emplace_back(info.GetNumBytes(), 0).data();
        std::cin.read(memory, info.GetNumBytes());
        inputs.emplace_back(i, armnn::ConstTensor(info, memory));
    }
    for (int i = 0; i < std::stoi(arguments[5]); ++i) {
        auto info = runtime->GetOutputTensorInfo(id, i);
        outputs.emplace_back(i, armnn::Tensor(info, made.emplace_back(info.GetNumBytes(), 0).data()));
    }
    if (runtime->EnqueueWorkload(id, inputs, outputs) != armnn::Status::Success) return 1;
    for (const auto& bytes : made) std::cout << bytes;
}
