# usage: ruby threads.rb compute|log|calm
require "logger"

def threads(count, &job) = Array.new(count) { Thread.new(&job) }.each(&:join)

case ARGV[0]
when "compute"
  threads(4) { 1_500_000.times.sum { |n| n * n % 7 } }
when "log"
  log = Logger.new($stdout)
  $stdout.sync = true
  threads(4) { 40.times { log.info("x" * 1000) } }
when "calm"
  jobs = Queue.new
  Thread.new { loop { jobs << 100; sleep 0.1 } }
  threads(4) { loop { jobs.pop.times.sum } }
end
