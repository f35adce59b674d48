// A consumer: bills one order, and so marks it as done for the producer.
function main() {
  const { id, email, total } = g.input;
  if (!email) throw new Error(`order ${id} has no email address`);
  g.store.put("invoices", id, { email, total });
}
