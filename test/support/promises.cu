#include "support/promises.cuh"

#include <future>
#include <list>
#include <utility>

#include "support/audited_allocator.hpp"
#include "support/context.hpp"
#include "support/graph.hpp"

namespace test {
namespace {

constexpr int host_threads = 3;

/// A scenario made concrete, with a copy of its arrays on which the call can be made in the plainest way.
template <class Executor>
struct subject {
  subject(const scenario& source, storage kind) : t(Executor{}, kind), call(source.bind(t)), direct(t) {}

  void call_directly() const {
    call(Executor{}, direct.views());
    Executor{}.wait();
  }

  trial t;
  bound_call call;
  replica direct;
};

void call_from_thread(const bound_call& call, const heddle::cpu& on, const replica& arrays, int /*repeats*/) {
  call(on, arrays.views());
}

void call_from_thread(const bound_call& call, const heddle::gpu& /*on*/, const replica& arrays, int repeats) {
  const side_stream stream;
  const heddle::gpu on{stream.get()};
  for (int repeat = 0; repeat < repeats; ++repeat) call(on, arrays.views());
  on.wait();
}

template <class Executor>
void check_repeats(const Executor& on, const scenario& source, storage kind) {
  const subject<Executor> s(source, kind);
  s.call_directly();
  const replica again(s.t);
  CHECK_FALSE(again.same_bits_as(s.direct));
  s.call(on, again.views());
  CHECK(again.same_bits_as(s.direct));

  std::list<replica> copies;
  for (int thread = 0; thread < host_threads; ++thread) copies.emplace_back(s.t);
  std::list<std::future<void>> threads;
  for (const replica& arrays : copies) {
    threads.push_back(
        std::async(std::launch::async, [&] { call_from_thread(s.call, on, arrays, source.updates_in_place ? 1 : 3); }));
  }
  for (std::future<void>& thread : threads) CHECK_NOTHROW(thread.get());
  for (const replica& arrays : copies) CHECK(arrays.same_bits_as(s.direct));
}

template <class Executor>
void check_repeats(const Executor& on, const scenarios& all) {
  for (const scenario& source : all) {
    for (const storage kind : {storage::packed, storage::sliced}) check_repeats(on, source, kind);
  }
}

/// `enqueue(subject, on, arrays)` is captured; each replay must leave `arrays` as a direct call would.
template <class Enqueue>
void check_capture(const scenarios& all, const Enqueue& enqueue) {
  for (const scenario& source : all) {
    const subject<heddle::gpu> s(source, storage::packed);
    if (source.warm_up_before_capture) s.call_directly();
    const replica arrays(s.t);
    const side_stream stream;
    const heddle::gpu on{stream.get()};
    const captured_graph graph(stream.get(), [&] { enqueue(s, on, arrays); });
    CHECK(arrays.same_bits_as(replica(s.t)));
    s.call_directly();
    for (int replay = 0; replay < 2; ++replay) {
      arrays.reset();
      graph.launch();
      on.wait();
      CHECK(arrays.same_bits_as(s.direct));
    }
  }
}

void call_on_stream_ordered_copies(const subject<heddle::gpu>& s, const heddle::gpu& on, const replica& arrays) {
  relocation views;
  std::vector<std::pair<const buffer*, void*>> copies;
  for (const guarded_array& array : s.t.arrays()) {
    const buffer& source = arrays.allocations()[copies.size()];
    void* copy = nullptr;
    cuda_check(cudaMallocAsync(&copy, source.size(), on.stream()));
    cuda_check(cudaMemcpyAsync(copy, source.data(), source.size(), cudaMemcpyDeviceToDevice, on.stream()));
    views.add(array, static_cast<std::byte*>(copy));
    copies.emplace_back(&source, copy);
  }
  s.call(on, views);
  for (const auto& [source, copy] : copies) {
    cuda_check(cudaMemcpyAsync(source->data(), copy, source->size(), cudaMemcpyDeviceToDevice, on.stream()));
    cuda_check(cudaFreeAsync(copy, on.stream()));
  }
}

bool gpu_reads_pageable_memory() {
  int device = 0;
  int answer = 0;
  cuda_check(cudaGetDevice(&device));
  cuda_check(cudaDeviceGetAttribute(&answer, cudaDevAttrPageableMemoryAccess, device));
  return answer != 0;
}

}  // namespace

void check_repeatability(const heddle::cpu& on, const scenarios& all) { check_repeats(on, all); }
void check_repeatability(const heddle::gpu& on, const scenarios& all) { check_repeats(on, all); }

void check_graph_replay(const scenarios& all) {
  check_capture(all, [](const auto& s, const heddle::gpu& on, const replica& arrays) { s.call(on, arrays.views()); });
}

void check_derived_graphs(const scenarios& all) {
  const side_stream stream;
  const heddle::gpu on{stream.get()};
  const buffer room(memory::device, std::size_t{64} << 20);
  for (const scenario& source : all) {
    const subject<heddle::gpu> s(source, storage::packed);
    heddle::fixed_buffer generous(room.data() + 1, room.size() - 1);
    s.call(on.with_allocator(generous), s.direct.views());
    on.wait();
    const replica arrays(s.t);
    heddle::fixed_buffer exact(room.data() + 1, generous.peak_bytes());
    const captured_graph graph(stream.get(), [&] { s.call(on.with_allocator(exact), arrays.views()); });
    const auto check = [&] {
      on.wait();
      CHECK(arrays.same_bits_as(s.direct));
    };
    graph.launch();
    check();
    graph.launch_derived([&] { arrays.reset(); }, check);
  }
}

void check_other_contexts(const scenario& one) {
  const subject<heddle::gpu> s(one, storage::packed);
  s.call_directly();
  for (int round = 0; round < 2; ++round) {
    const own_context context;
    const replica arrays(s.t);
    s.call(heddle::gpu{}, arrays.views());
    heddle::gpu{}.wait();
    CHECK(arrays.same_bits_as(s.direct));
  }
}

void check_capture_elsewhere(const scenarios& all) {
  for (const scenario& source : all) {
    const subject<heddle::gpu> s(source, storage::packed);
    s.call_directly();
    const replica arrays(s.t);
    const side_stream captured;
    const side_stream own;
    const heddle::gpu on{own.get()};
    CHECK_NOTHROW(captured_graph(captured.get(),
                                 [&] { std::async(std::launch::async, [&] { s.call(on, arrays.views()); }).get(); }));
    on.wait();
    CHECK(arrays.same_bits_as(s.direct));
  }
}

void check_graph_owned_memory(const scenarios& all) { check_capture(all, call_on_stream_ordered_copies); }

void check_allocator(const scenarios& all) {
  const side_stream stream;
  const heddle::gpu on{stream.get()};
  for (const scenario& source : all) {
    const subject<heddle::gpu> s(source, storage::packed);
    s.call_directly();
    const replica arrays(s.t);
    audited_allocator generous(stream.get());
    s.call(on.with_allocator(generous), arrays.views());
    CHECK(generous.balanced());
    CHECK(arrays.same_bits_as(s.direct));
    if (source.need != scratch::unspecified) CHECK((generous.requests() > 0) == (source.need != scratch::none));

    for (int request = 0; request < generous.requests(); ++request) {
      for (const bool by_throwing : {false, true}) {
        CAPTURE(request, by_throwing);
        audited_allocator stingy(stream.get());
        stingy.fail_request(request, by_throwing);
        const action call = [&] { s.call(on.with_allocator(stingy), arrays.views()); };
        if (source.need == scratch::optional || source.need == scratch::dispensable) {
          arrays.reset();
          CHECK_NOTHROW(call());
          if (source.need == scratch::optional) CHECK(arrays.same_bits_as(s.direct));
        } else if (source.need == scratch::mixed) {
          arrays.reset();
          try {
            call();
          } catch (const heddle::error& refusal) {
            CHECK(refusal.code() == heddle::errc::out_of_memory);
          }
        } else {
          CHECK(throws(call, heddle::errc::out_of_memory, {"heddle::", "scratch"}));
        }
        CHECK(stingy.balanced());
      }
    }
    on.wait();
  }
}

void check_pending_error(const scenarios& all) {
  for (const scenario& source : all) {
    const subject<heddle::gpu> s(source, storage::packed);
    const replica arrays(s.t);
    REQUIRE(cudaSetDevice(-1) == cudaErrorInvalidDevice);
    CHECK_NOTHROW(s.call(heddle::gpu{}, arrays.views()));
    CHECK_NOTHROW(heddle::gpu{}.wait());
    CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
    s.call_directly();
    CHECK(arrays.same_bits_as(s.direct));
  }
}

void check_unreachable_memory(const std::string& call_name, const scenario& one) {
  const subject<heddle::gpu> s(one, storage::packed);
  const replica& before = s.direct;
  for (const guarded_array& stray : s.t.arrays()) {
    CAPTURE(stray.name());
    const phrases message{"heddle::" + call_name + ": ", stray.name() + " " + to_string(stray.placement().extents)};
    const replica mostly_host(s.t, memory::host, &stray);
    CHECK(throws([&] { s.call(heddle::cpu{}, mostly_host.views()); }, heddle::errc::unreachable_memory, message));
    CHECK(mostly_host.same_bits_as(before));

    if (gpu_reads_pageable_memory()) continue;
    const replica mostly_device(s.t, memory::device, &stray);
    CHECK(throws([&] { s.call(heddle::gpu{}, mostly_device.views()); }, heddle::errc::unreachable_memory, message));
    CHECK(mostly_device.same_bits_as(before));
  }
}

}  // namespace test
