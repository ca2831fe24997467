#include <millrace/engine/testing/testing.hpp>
#include <millrace/engine/transforms/sum.hpp>

#include <doctest/doctest.h>

#include <set>

namespace {

struct Sale {
  std::string shop;
  int64_t cents = 0;
};
BOOST_DESCRIBE_STRUCT(Sale, (), (shop, cents))

struct Takings {
  auto expand(const mr::PCollection<Sale>& sales) const {
    return sales | mr::named("DropRefunds", mr::Filter([](const Sale& sale) { return sale.cents > 0; })) |
           mr::Map([](const Sale& sale) { return mr::KV{sale.shop, sale.cents}; }) | mr::Sum::per_key();
  }
};

}  // namespace

TEST_CASE("the guide's pipeline") {
  mr::Pipeline p({.threads = 2});
  auto sales = p | mr::Create<Sale>({{"north", 250}, {"south", 900}, {"north", -250}, {"north", 400}});
  sales | Takings() | mr::ParDo([](const mr::KV<std::string, int64_t>& shop) { mr::Counter("cents").inc(shop.value); });

  mr::PipelineResult result = p.run();
  result.wait_until_finish();
  CHECK(result.metrics().counter("cents") == 1550);

  std::set<std::string> names;
  for (const mr::TransformNode& transform : p.graph().transforms) names.insert(transform.name);
  CHECK(names.contains("Takings/DropRefunds"));
  CHECK(names.contains("Takings/Map"));
}
