# Squares numbers in Sidekiq jobs. Sidekiq's worker loads this file too.
require "securerandom"
require "sidekiq"

seeds = ENV.fetch("SEEDS").split(",")
options = {url: "redis://#{seeds.first}"}
if ENV.fetch("MODE") == "sentinel"
  sentinels = seeds.map { |seed| seed.split(":") }.map { |host, port| {host: host, port: Integer(port)} }
  options = {url: "redis://#{ENV.fetch("SERVICE")}", sentinels: sentinels, role: :master}
end
Sidekiq.configure_server { |config| config.redis = options }
Sidekiq.configure_client { |config| config.redis = options }

class Square
  include Sidekiq::Worker

  def perform(number, reply_to)
    Sidekiq.redis { |redis| redis.rpush(reply_to, number * number) }
  end
end

unless Sidekiq.server?
  require "sidekiq/api"
  $stdout.sync = true
  $stdin.each_line do |line|
    reply_to = "sidekiq:#{SecureRandom.hex}"
    later = Square.perform_in(3600, 0, reply_to)
    raise "the scheduled job is missing" unless Sidekiq::ScheduledSet.new.find_job(later).delete

    Square.perform_async(Integer(line), reply_to)
    square = Sidekiq.redis { |redis| redis.blpop(reply_to) }.last
    raise "the dashboard's figures are wrong" unless Sidekiq::Stats.new.enqueued.zero?

    puts square
  rescue => error # The test decides whether it may happen.
    puts error.inspect
  end
end
