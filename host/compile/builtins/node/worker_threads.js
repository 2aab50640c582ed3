// `node:worker_threads`. A guest has one thread.

class Worker {
  constructor() {
    throw new Error("a Worker is not available in the sandbox; spread the work with an `each` node");
  }
}

export default { isMainThread: true, MessageChannel, MessagePort, parentPort: null, threadId: 0, Worker, workerData: null };
