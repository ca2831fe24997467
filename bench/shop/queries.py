"""Each is a query's text, or ours and then DuckDB's. A name in braces stands for one of the inputs."""

INPUTS = {
    "items": "items.csv",
    "orders": "orders.csv",
    "customers": "customers.csv",
    "events": "events.jsonl",
    "events_csv": "events.csv",
    "orders_gz": "orders.csv.gz",
    "order_files": "orders/*/*.csv",
}

QUERIES: dict[str, str | tuple[str, str]] = {
    "count": "SELECT COUNT(*) AS n FROM {items}",
    "pricing": """SELECT flag, mode, SUM(quantity) AS q, SUM(price * (1 - discount)) AS net, AVG(discount) AS d
                  FROM {items} WHERE shipped <= DATE '2023-09-02' GROUP BY flag, mode""",
    "decimals": """SELECT flag, SUM(CAST(price AS DECIMAL(12, 2)) * CAST(discount AS DECIMAL(4, 2))) AS given
                   FROM {items} GROUP BY flag""",
    "case": """SELECT mode, SUM(CASE WHEN quantity < 10 THEN 1 WHEN flag IN ('A', 'R') THEN 2 ELSE 0 END) AS n
               FROM {items} WHERE mode IN ('MAIL', 'SHIP', 'REG AIR') GROUP BY mode""",
    "months": """SELECT EXTRACT(YEAR FROM shipped) AS y, EXTRACT(MONTH FROM shipped) AS m, COUNT(*) AS n
                 FROM {items} GROUP BY 1, 2""",
    "quoted": "SELECT note, COUNT(*) AS n FROM {items} GROUP BY note",
    "text": """SELECT UPPER(SUBSTRING(note, 1, 6)) || '-' || LOWER(mode) AS k, MAX(LENGTH(note)) AS n
               FROM {items} GROUP BY 1""",
    "ilike": "SELECT COUNT(*) AS n FROM {items} WHERE note ILIKE '%SILENT%fox%'",
    "regex": r"""SELECT REGEXP_EXTRACT(url, 'ref=(.+)$', 1) AS ref, COUNT(*) AS n FROM {events} GROUP BY 1""",
    "split": "SELECT SPLIT_PART(url, '/', 4) AS page, AVG(reading) AS r FROM {events_csv} GROUP BY 1",
    "json": (
        "SELECT JSON_VALUE(payload, '$.b') AS b, COUNT(*) AS n FROM {events} GROUP BY 1",
        "SELECT payload ->> '$.b' AS b, COUNT(*) AS n FROM {events} GROUP BY 1",
    ),
    "format": (
        "SELECT DATE_FORMAT(ts, 'yyyy-MM-dd HH') AS h, COUNTIF(ok) AS n FROM {events_csv} GROUP BY 1",
        "SELECT strftime(ts, '%Y-%m-%d %H') AS h, COUNTIF(ok) AS n FROM {events_csv} GROUP BY 1",
    ),
    "long keys": "SELECT COUNT(*) AS n FROM (SELECT id FROM {events} GROUP BY id)",
    "having": "SELECT order_id, SUM(quantity) AS q FROM {items} GROUP BY order_id HAVING SUM(quantity) > 185",
    "distinct": "SELECT COUNT(*) AS n FROM (SELECT DISTINCT supplier_id, mode, flag FROM {items})",
    "two distincts": """SELECT mode, COUNT(DISTINCT part_id) AS p, COUNT(DISTINCT supplier_id) AS s
                        FROM {items} GROUP BY mode""",
    "median": "SELECT mode, MEDIAN(price) AS m, STDDEV(price) AS s FROM {items} GROUP BY mode",
    "arg max": "SELECT device, MAX_BY(url, id) AS u, MIN(ts) AS t FROM {events} GROUP BY device",
    "string agg": """SELECT customer_id, STRING_AGG(priority, '|' ORDER BY id) AS p
                     FROM {orders} GROUP BY customer_id""",
    "rollup": "SELECT flag, mode, line, SUM(quantity) AS q FROM {items} GROUP BY ROLLUP (flag, mode, line)",
    "top": "SELECT order_id, line, price FROM {items} ORDER BY price DESC, order_id, line LIMIT 100",
    "top by key": """SELECT supplier_id, price FROM (SELECT supplier_id, price,
                       ROW_NUMBER() OVER (PARTITION BY supplier_id ORDER BY price DESC) AS r FROM {items})
                     WHERE r <= 3""",
    "running sum": """SELECT MAX(s) AS s FROM (SELECT SUM(quantity) OVER
                        (PARTITION BY supplier_id ORDER BY order_id, line) AS s FROM {items})""",
    "lag": """SELECT COUNT(*) AS n FROM (SELECT reading - LAG(reading) OVER (PARTITION BY device ORDER BY ts, id) AS d
              FROM {events}) WHERE d > 100""",
    "moving average": """SELECT MAX(a) AS a FROM (SELECT AVG(total) OVER
                           (ORDER BY id ROWS BETWEEN 99 PRECEDING AND CURRENT ROW) AS a FROM {orders})""",
    "rank": """SELECT SUM(r) AS r FROM (SELECT RANK() OVER (PARTITION BY flag ORDER BY price) AS r FROM {items})""",
    "three tables": """SELECT nation, SUM(price) AS p FROM {items} AS i JOIN {orders} AS o ON i.order_id = o.id
                       JOIN {customers} AS c ON o.customer_id = c.id WHERE segment = 'bold' GROUP BY nation""",
    "small first": """SELECT priority, SUM(quantity) AS q FROM {orders} AS o JOIN {items} AS i ON i.order_id = o.id
                      GROUP BY priority""",
    "left join": """SELECT n, COUNT(*) AS customers FROM (SELECT c.id, COUNT(o.id) AS n FROM {customers} AS c
                    LEFT JOIN {orders} AS o ON o.customer_id = c.id AND o.total > 400000 GROUP BY c.id) GROUP BY n""",
    "exists": """SELECT priority, COUNT(*) AS n FROM {orders} AS o WHERE EXISTS
                 (SELECT 1 FROM {items} AS i WHERE i.order_id = o.id AND quantity > 45) GROUP BY priority""",
    "not in": "SELECT COUNT(*) AS n FROM {items} WHERE part_id NOT IN (SELECT customer_id FROM {orders})",
    "above average": "SELECT COUNT(*) AS n FROM {items} WHERE price > (SELECT AVG(price) FROM {items})",
    "correlated": """SELECT COUNT(*) AS n FROM {orders} AS o
                     WHERE total = (SELECT MAX(total) FROM {orders} AS p WHERE p.customer_id = o.customer_id)""",
    "except": "SELECT COUNT(*) AS n FROM (SELECT id FROM {orders} EXCEPT SELECT part_id FROM {items})",
    "gzip": "SELECT clerk, SUM(total) AS t FROM {orders_gz} GROUP BY clerk",
    "1,000 files": "SELECT priority, MAX(placed) AS t FROM {order_files} GROUP BY priority",
    "small file": "SELECT segment, COUNT(*) AS n FROM {customers} WHERE email LIKE '%@bold.%' GROUP BY segment",
    "copy": "SELECT * FROM {orders}",
}
