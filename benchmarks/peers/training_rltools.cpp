// RLtools' PPO on its own Pendulum, with its approximate tanh. training.py compiles this with
// the CASE_ macros defined; the one argument is the number of steps to time.

#include <rl_tools/operations/cpu_mux.h>
// RLtools resolves overloads by the order of its headers.
#include <rl_tools/rl/environments/pendulum/operations_cpu.h>
#include <rl_tools/nn/optimizers/adam/instance/operations_generic.h>
#include <rl_tools/nn/operations_cpu_mux.h>
#include <rl_tools/nn/layers/standardize/operations_generic.h>
#include <rl_tools/nn_models/mlp_unconditional_stddev/operations_generic.h>
#include <rl_tools/nn_models/sequential/operations_generic.h>
#include <rl_tools/nn/optimizers/adam/operations_generic.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/config.h>
#include <rl_tools/rl/algorithms/ppo/loop/core/operations_generic.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <memory>

namespace rlt = rl_tools;
namespace ppo = rlt::rl::algorithms::ppo;

using Device = rlt::devices::DEVICE_FACTORY<>;
using Index = Device::index_t;
using Numbers = rlt::numeric_types::Policy<float>;
using Pendulum =
    rlt::rl::environments::Pendulum<rlt::rl::environments::pendulum::Specification<float, Index>>;
static_assert(Device::DEVICE_ID == rlt::devices::DeviceId::CPU_OPENBLAS);

struct Settings : ppo::loop::core::DefaultParameters<Numbers, Index, Pendulum> {
    static constexpr auto ACTOR_ACTIVATION_FUNCTION = rlt::nn::activation_functions::FAST_TANH;
    static constexpr auto CRITIC_ACTIVATION_FUNCTION = rlt::nn::activation_functions::FAST_TANH;
    static constexpr Index ACTOR_HIDDEN_DIM = CASE_WIDTH;
    static constexpr Index CRITIC_HIDDEN_DIM = CASE_WIDTH;
    static constexpr Index EPISODE_STEP_LIMIT = 200;
    static constexpr Index N_ENVIRONMENTS = CASE_ENVS;
    static constexpr Index ON_POLICY_RUNNER_STEPS_PER_ENV = CASE_ROLLOUT;
    static constexpr Index DATASET_SIZE = CASE_ENVS * CASE_ROLLOUT;
    static constexpr Index BATCH_SIZE = CASE_BATCH;

    struct OPTIMIZER_PARAMETERS : rlt::nn::optimizers::adam::DEFAULT_PARAMETERS_PYTORCH<Numbers> {
        static constexpr float ALPHA = 3e-4;
        static constexpr float EPSILON = 1e-5;
    };
    struct PPO_PARAMETERS : ppo::DefaultParameters<Numbers, Index, CASE_BATCH> {
        static constexpr Index N_EPOCHS = 10;
        static constexpr float INITIAL_ACTION_STD = 1;
        static constexpr float ACTION_ENTROPY_COEFFICIENT = 0;
    };
};

using Config =
    ppo::loop::core::Config<Numbers, Index, Device::SPEC::RANDOM::ENGINE<>, Pendulum, Settings>;

int main(int, char** arguments) {
    Device device;
    auto state = std::make_unique<Config::State<Config>>();
    rlt::malloc(device, *state);
    rlt::init(device, *state, 0);
    rlt::step(device, *state);

    const long wanted = std::atol(arguments[1]);
    const std::clock_t start = std::clock();
    long steps = 0;
    for (; steps < wanted; steps += CASE_ENVS * CASE_ROLLOUT) {
        rlt::step(device, *state);
    }
    const double seconds = double(std::clock() - start) / CLOCKS_PER_SEC;
    std::printf("{\"steps\": %ld, \"cpu_seconds\": %f}\n", steps, seconds);
}
