import logging, time

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
for i in range(9000):
    order = {} if i % 3000 == 7 else {"customer_id": i}
    try:
        logging.info("billed customer %d", order["customer_id"])
    except KeyError:
        logging.exception("order %d was not billed", i)
logging.info("idle")
time.sleep(9999)
