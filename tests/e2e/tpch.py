"""The tables of TPC-H, and its 22 business questions with the specification's validation parameters."""

MONEY = "DECIMAL(15, 2)"


def _columns(prefix, text):
    types = {"i": "INTEGER", "k": "BIGINT", "m": MONEY, "d": "DATE", "": "VARCHAR"}
    fields = (field.partition(":") for field in text.split())
    return {f"{prefix}_{name}": types[kind] for name, _, kind in fields}


TABLES = {
    "region": _columns("r", "regionkey:k name comment"),
    "nation": _columns("n", "nationkey:k name regionkey:k comment"),
    "supplier": _columns("s", "suppkey:k name address nationkey:k phone acctbal:m comment"),
    "customer": _columns("c", "custkey:k name address nationkey:k phone acctbal:m mktsegment comment"),
    "part": _columns("p", "partkey:k name mfgr brand type size:i container retailprice:m comment"),
    "partsupp": _columns("ps", "partkey:k suppkey:k availqty:i supplycost:m comment"),
    "orders": _columns(
        "o", "orderkey:k custkey:k orderstatus totalprice:m orderdate:d orderpriority clerk shippriority:i comment"
    ),
    "lineitem": _columns(
        "l",
        "orderkey:k partkey:k suppkey:k linenumber:i quantity:m extendedprice:m discount:m tax:m returnflag "
        "linestatus shipdate:d commitdate:d receiptdate:d shipinstruct shipmode comment",
    ),
}

NET = "l_extendedprice * (1 - l_discount)"
IN_EUROPE = "s_suppkey = ps_suppkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'EUROPE'"
GERMAN_STOCK = (
    "partsupp, supplier, nation WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY'"
)
IN_1995_OR_1996 = "BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'"
IN_SEVEN_COUNTRIES = "SUBSTRING(c_phone FROM 1 FOR 2) IN ('13', '31', '23', '29', '30', '18', '17')"


def _within(column, start, months):
    return f"{column} >= DATE '{start}' AND {column} < DATE '{start}' + INTERVAL '{months}' MONTH"


def _sent_by_air(brand, containers, least, largest):
    return f"""(p_partkey = l_partkey AND p_brand = 'Brand#{brand}' AND p_container IN {containers}
        AND l_quantity BETWEEN {least} AND {least} + 10 AND p_size BETWEEN 1 AND {largest}
        AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON')"""


QUERIES = {
    1: f"""SELECT l_returnflag, l_linestatus, SUM(l_quantity), SUM(l_extendedprice), SUM({NET}),
            SUM({NET} * (1 + l_tax)), AVG(l_quantity), AVG(l_extendedprice), AVG(l_discount), COUNT(*)
        FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - INTERVAL '90' DAY
        GROUP BY l_returnflag, l_linestatus ORDER BY 1, 2""",
    2: f"""SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
        FROM part, supplier, partsupp, nation, region
        WHERE p_partkey = ps_partkey AND p_size = 15 AND p_type LIKE '%BRASS' AND {IN_EUROPE}
            AND ps_supplycost = (SELECT MIN(ps_supplycost) FROM partsupp, supplier, nation, region
                WHERE p_partkey = ps_partkey AND {IN_EUROPE})
        ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100""",
    3: f"""SELECT l_orderkey, SUM({NET}) AS net, o_orderdate, o_shippriority FROM customer, orders, lineitem
        WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
            AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
        GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY net DESC, o_orderdate LIMIT 10""",
    4: f"""SELECT o_orderpriority, COUNT(*) FROM orders WHERE {_within("o_orderdate", "1993-07-01", 3)}
            AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
        GROUP BY o_orderpriority ORDER BY 1""",
    5: f"""SELECT n_name, SUM({NET}) AS net FROM customer, orders, lineitem, supplier, nation, region
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
            AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
            AND r_name = 'ASIA' AND {_within("o_orderdate", "1994-01-01", 12)}
        GROUP BY n_name ORDER BY net DESC""",
    6: f"""SELECT SUM(l_extendedprice * l_discount) FROM lineitem WHERE {_within("l_shipdate", "1994-01-01", 12)}
        AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24""",
    7: f"""SELECT exporter, importer, shipped, SUM(net) FROM (
            SELECT e.n_name AS exporter, i.n_name AS importer, EXTRACT(YEAR FROM l_shipdate) AS shipped, {NET} AS net
            FROM supplier, lineitem, orders, customer, nation e, nation i
            WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
                AND s_nationkey = e.n_nationkey AND c_nationkey = i.n_nationkey AND l_shipdate {IN_1995_OR_1996}
                AND (e.n_name = 'FRANCE' AND i.n_name = 'GERMANY' OR e.n_name = 'GERMANY' AND i.n_name = 'FRANCE')
        ) AS trade GROUP BY exporter, importer, shipped ORDER BY 1, 2, 3""",
    8: f"""SELECT ordered, SUM(CASE WHEN exporter = 'BRAZIL' THEN net ELSE 0 END) / SUM(net) FROM (
            SELECT EXTRACT(YEAR FROM o_orderdate) AS ordered, {NET} AS net, e.n_name AS exporter
            FROM part, supplier, lineitem, orders, customer, nation i, nation e, region
            WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey
                AND o_custkey = c_custkey AND c_nationkey = i.n_nationkey AND i.n_regionkey = r_regionkey
                AND r_name = 'AMERICA' AND s_nationkey = e.n_nationkey AND o_orderdate {IN_1995_OR_1996}
                AND p_type = 'ECONOMY ANODIZED STEEL'
        ) AS market GROUP BY ordered ORDER BY 1""",
    9: f"""SELECT n_name, ordered, SUM(gain) FROM (
            SELECT n_name, EXTRACT(YEAR FROM o_orderdate) AS ordered, {NET} - ps_supplycost * l_quantity AS gain
            FROM part, supplier, lineitem, partsupp, orders, nation
            WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey
                AND p_partkey = l_partkey AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey
                AND p_name LIKE '%green%'
        ) AS sales GROUP BY n_name, ordered ORDER BY 1, 2 DESC""",
    10: f"""SELECT c_custkey, c_name, SUM({NET}) AS net, c_acctbal, n_name, c_address, c_phone, c_comment
        FROM customer, orders, lineitem, nation
        WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND {_within("o_orderdate", "1993-10-01", 3)}
            AND l_returnflag = 'R' AND c_nationkey = n_nationkey
        GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment ORDER BY net DESC LIMIT 20""",
    # The share is 0.0001 over the scale factor.
    11: f"""SELECT ps_partkey, SUM(ps_supplycost * ps_availqty) AS worth FROM {GERMAN_STOCK} GROUP BY ps_partkey
        HAVING SUM(ps_supplycost * ps_availqty) > (SELECT SUM(ps_supplycost * ps_availqty) * 0.001 FROM {GERMAN_STOCK})
        ORDER BY worth DESC, ps_partkey""",
    12: f"""SELECT l_shipmode,
            SUM(CASE WHEN o_orderpriority = '1-URGENT' OR o_orderpriority = '2-HIGH' THEN 1 ELSE 0 END),
            SUM(CASE WHEN o_orderpriority <> '1-URGENT' AND o_orderpriority <> '2-HIGH' THEN 1 ELSE 0 END)
        FROM orders, lineitem WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP')
            AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
            AND {_within("l_receiptdate", "1994-01-01", 12)}
        GROUP BY l_shipmode ORDER BY 1""",
    13: """SELECT placed, COUNT(*) AS customers FROM (
            SELECT c_custkey, COUNT(o_orderkey) AS placed
            FROM customer LEFT JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
            GROUP BY c_custkey
        ) AS counts GROUP BY placed ORDER BY customers DESC, placed DESC""",
    14: f"""SELECT 100.00 * SUM(CASE WHEN p_type LIKE 'PROMO%' THEN {NET} ELSE 0 END) / SUM({NET})
        FROM lineitem, part WHERE l_partkey = p_partkey AND {_within("l_shipdate", "1995-09-01", 1)}""",
    15: f"""CREATE VIEW takings AS SELECT l_suppkey, SUM({NET}) AS net FROM lineitem
            WHERE {_within("l_shipdate", "1996-01-01", 3)} GROUP BY l_suppkey;
        SELECT s_suppkey, s_name, s_address, s_phone, net FROM supplier, takings
        WHERE s_suppkey = l_suppkey AND net = (SELECT MAX(net) FROM takings) ORDER BY 1""",
    16: """SELECT p_brand, p_type, p_size, COUNT(DISTINCT ps_suppkey) AS suppliers FROM partsupp, part
        WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
            AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
            AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
        GROUP BY p_brand, p_type, p_size ORDER BY suppliers DESC, 1, 2, 3""",
    17: """SELECT SUM(l_extendedprice) / 7.0 FROM lineitem, part
        WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
            AND l_quantity < (SELECT 0.2 * AVG(l_quantity) FROM lineitem WHERE l_partkey = p_partkey)""",
    18: """SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, SUM(l_quantity)
        FROM customer, orders, lineitem
        WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY l_orderkey HAVING SUM(l_quantity) > 300)
            AND c_custkey = o_custkey AND o_orderkey = l_orderkey
        GROUP BY c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice
        ORDER BY o_totalprice DESC, o_orderdate LIMIT 100""",
    19: f"""SELECT SUM({NET}) FROM lineitem, part
        WHERE {_sent_by_air(12, ("SM CASE", "SM BOX", "SM PACK", "SM PKG"), 1, 5)}
            OR {_sent_by_air(23, ("MED BAG", "MED BOX", "MED PKG", "MED PACK"), 10, 10)}
            OR {_sent_by_air(34, ("LG CASE", "LG BOX", "LG PACK", "LG PKG"), 20, 15)}""",
    20: f"""SELECT s_name, s_address FROM supplier, nation
        WHERE s_suppkey IN (SELECT ps_suppkey FROM partsupp
                WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
                    AND ps_availqty > (SELECT 0.5 * SUM(l_quantity) FROM lineitem WHERE l_partkey = ps_partkey
                        AND l_suppkey = ps_suppkey AND {_within("l_shipdate", "1994-01-01", 12)}))
            AND s_nationkey = n_nationkey AND n_name = 'CANADA'
        ORDER BY 1""",
    21: """SELECT s_name, COUNT(*) AS waits FROM supplier, lineitem own, orders, nation
        WHERE s_suppkey = own.l_suppkey AND o_orderkey = own.l_orderkey AND o_orderstatus = 'F'
            AND own.l_receiptdate > own.l_commitdate
            AND EXISTS (SELECT * FROM lineitem WHERE l_orderkey = own.l_orderkey AND l_suppkey <> own.l_suppkey)
            AND NOT EXISTS (SELECT * FROM lineitem
                WHERE l_orderkey = own.l_orderkey AND l_suppkey <> own.l_suppkey AND l_receiptdate > l_commitdate)
            AND s_nationkey = n_nationkey AND n_name = 'SAUDI ARABIA'
        GROUP BY s_name ORDER BY waits DESC, s_name LIMIT 100""",
    22: f"""SELECT country, COUNT(*), SUM(c_acctbal) FROM (
            SELECT SUBSTRING(c_phone FROM 1 FOR 2) AS country, c_acctbal FROM customer
            WHERE {IN_SEVEN_COUNTRIES}
                AND c_acctbal > (SELECT AVG(c_acctbal) FROM customer WHERE c_acctbal > 0.00 AND {IN_SEVEN_COUNTRIES})
                AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey)
        ) AS idle GROUP BY country ORDER BY 1""",
}


def definitions(folder):
    """Millrace's statements for the CSV files of a generator."""
    return "".join(
        f"CREATE EXTERNAL TABLE {table} ({', '.join(f'{name} {kind}' for name, kind in columns.items())}) "
        f"TYPE text LOCATION '{folder}/{table}.csv';\n"
        for table, columns in TABLES.items()
    )
