# frozen_string_literal: true

# Renders a BOSH job as a director and its agent would.
#   ruby render-job.rb JOB_FOLDER OUTPUT_FOLDER INSTANCE_GROUP/ID [bootstrap] <properties.yml
# OTHER_JOBS names the instance group's other jobs.
require 'erb'
require 'fileutils'
require 'yaml'

# The part of the director's context that the templates use. It knows only the properties in the job's spec.
class Context
  Instance = Struct.new(:deployment, :name, :id, :bootstrap, :job)
  Group = Struct.new(:templates)
  Job = Struct.new(:name)
  attr_reader :spec

  def initialize(declared, given, instance, bootstrap)
    @values = declared.to_h do |name, details|
      value = given.dig(*name.split('.'))
      [name, value.nil? ? details['default'] : value]
    end
    jobs = [*ENV.fetch('OTHER_JOBS', '').split, 'node-gate'].map { |name| Job.new(name) }
    @spec = Instance.new('k3s', *instance.split('/'), bootstrap, Group.new(jobs))
  end

  def p(name, *fallback)
    value = @values.fetch(name)
    value.nil? ? fallback.fetch(0) : value
  end

  def render(template)
    ERB.new(template, trim_mode: '-').result(binding)
  end
end

job, output, instance, bootstrap = ARGV
spec = YAML.safe_load_file(File.join(job, 'spec'))
context = Context.new(spec['properties'], YAML.safe_load($stdin.read) || {}, instance, bootstrap == 'bootstrap')
spec['templates'].each do |source, target|
  path = File.join(output, target)
  FileUtils.mkdir_p(File.dirname(path))
  File.write(path, context.render(File.read(File.join(job, 'templates', source))))
  File.chmod(target.start_with?('bin/') ? 0o750 : 0o640, path)
end
